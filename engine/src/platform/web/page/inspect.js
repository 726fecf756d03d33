// Looks for flaws in the markup. Nothing counts as a flaw if a script may be compensating for it.

const MAX_FLAWS = 200;
/** Rounding makes many a page a pixel or two too wide. */
const OVERFLOW_TOLERANCE = 2;
const MAX_SCRIPTED_LINKS = 500;
const MAX_CODE_BLOCKS = 200;
/** How long a page that seems to have flaws is given for a timer that may fix them. */
const MAX_START_UP_MS = 4000;

/**
 * @typedef {object} Flaw
 * @property {string} type
 * @property {string} subject
 * @property {string} label
 * @property {Box} [bounds]
 * @property {string} [doubt]
 */

/**
 * The flaw of an element that no script seems to handle. Empty if one may.
 * @param {string} type
 * @param {Element} element
 * @param {string} wiring
 */
function unwiredFlaws(type, element, wiring) {
  if (wiring === "own" || wiring === "delegated") return [];
  const doubt = wiring === "unpicked" ? "a handler further up the page seems to be for other elements only" : undefined;
  return [flaw(type, element, undefined, doubt)];
}

/**
 * Waits for the timers that may yet wire a control or render a section, though not for those that they start.
 * Says whether there were any.
 */
async function waitForLateTimers() {
  const isLate = (/** @type {Timer} */ timer) => !timer.repeats && !timer.sites.some((site) => recurring.has(site));
  const waits = [...timers.values()].filter(isLate).map((timer) => timer.due - native.now());
  const longest = Math.max(0, ...waits.filter((wait) => wait <= MAX_START_UP_MS));
  if (longest > 0) await new Promise((resolve) => native.setTimeout(resolve, longest + FRAME_MS));
  return longest > 0;
}

/** @param {string} selector */
function visibleElements(selector) {
  return queryAllRoots(selector).filter((element) => {
    return element.checkVisibility({ visibilityProperty: true }) && !element.closest("[inert], [contenteditable]");
  });
}

/**
 * @param {string} type
 * @param {Element} element
 * @param {string} [subject]
 * @param {string} [doubt]
 * @returns {Flaw}
 */
function flaw(type, element, subject, doubt) {
  const label = nameOf(element, roleOf(element));
  return { type, subject: (subject ?? (label || selectorOf(element))).slice(0, 500), label, bounds: boundsOf(element), doubt };
}

/** @param {Element} element */
function boundsOf(element) {
  const box = element.getBoundingClientRect();
  return { x: Math.round(box.x), y: Math.round(box.y), width: Math.ceil(box.width), height: Math.ceil(box.height) };
}

/** @param {Element} element */
function selectorOf(element) {
  if (element.id) return `${element.localName}#${element.id}`;
  if (element.classList.length > 0) return `${element.localName}.${element.classList[0]}`;
  return element.localName;
}

/** @param {string} fragment */
function isOnPage(fragment) {
  return allRoots().some((root) => root.getElementById(fragment)) || document.getElementsByName(fragment).length > 0;
}

/**
 * The fragment of a link to a place in this document. Undefined for any other link, and for a route.
 * @param {Element} link
 */
function anchorOf(link) {
  const url = URL.parse((link.getAttribute("href") ?? "").trim(), document.baseURI);
  if (!url?.hash || url.href.split("#")[0] !== location.href.split("#")[0]) return undefined;
  const raw = url.hash.slice(1);
  // Unlike `decodeURIComponent`, this does not throw on a malformed escape.
  const fragment = new URLSearchParams(`f=${raw.replace(/[+&]/g, encodeURIComponent)}`).get("f") ?? raw;
  if (/^[/!]|[=/]|:~:/.test(fragment) || fragment.toLowerCase() === "top") return undefined;
  return { fragment, exists: isOnPage(raw) || isOnPage(fragment) || isOnPage(`user-content-${fragment}`) };
}

/**
 * A page that hears the address change may be a router, whose fragments name no elements. It is none if most of its
 * fragments do. One is not enough, as that may be a skip link.
 * @param {Element[]} links
 */
function fragmentsAreRoutes(links) {
  if (!hasListener(globalThis, ["hashchange", "popstate"])) return false;
  const anchors = new Map(links.flatMap((link) => anchorOf(link) ?? []).map((anchor) => [anchor.fragment, anchor.exists]));
  const existing = [...anchors.values()].filter(Boolean).length;
  return existing < 2 || existing <= anchors.size / 2;
}

/**
 * @param {Element} link
 * @returns {Flaw[]}
 */
function placeholderFlaws(link) {
  const written = (link.getAttribute("href") ?? "").trim();
  if (!/^(?:#!?|javascript:\s*(?:void\s*\(?\s*0\s*\)?)?\s*;?)$/i.test(written)) return [];
  // `#` is also the plainest way to the top of the page, and marks the current item of a menu.
  const leadsToTop = /\btop\b|[↑⬆▲]/i.test(nameOf(link, "link"));
  const isMenuItem = link.matches("[aria-current], [aria-haspopup], [aria-disabled=true], .active, .disabled");
  if (leadsToTop || isMenuItem) return [];
  return unwiredFlaws("placeholder_link", link, wiringOf(link));
}

/**
 * @param {Element} link
 * @returns {Flaw[]}
 */
function anchorFlaws(link) {
  const anchor = anchorOf(link);
  if (!anchor || anchor.exists) return [];
  const wiring = wiringOf(link);
  if (wiring === "own") return [];
  let doubt;
  if (wiring === "delegated") doubt = "a handler further up the page may serve it";
  if (hasListener(globalThis, ["hashchange", "popstate"])) doubt = "a script hears the address change, and may serve it";
  return [flaw("anchor_missing", link, anchor.fragment, doubt)];
}

/**
 * A closed menu or an unselected tab may rightly name a panel that is rendered only when it opens.
 * @param {Element} element
 */
function ariaFlaws(element) {
  const isClosed = element.matches("[aria-expanded=false], [aria-selected=false]") && wiringOf(element) !== "none";
  if (isClosed) return [];
  const ids = (element.getAttribute("aria-controls") ?? "").split(/\s+/).filter(Boolean);
  // A component in a shadow root may put its menu at the end of the document.
  const missing = ids.filter((id) => !allRoots().some((root) => root.getElementById(id)));
  return missing.map((id) => flaw("dangling_aria_controls", element, id));
}

/** @param {Element} button */
function worksWithoutScript(button) {
  const { form, type } = /** @type {HTMLButtonElement} */ (button);
  if (form && type !== "button") return true;
  if (isDisabled(button)) return true;
  const needsNoClickHandler = "[aria-haspopup], [aria-describedby], [draggable=true], [aria-current], [aria-pressed=true]";
  if (button.matches(needsNoClickHandler)) return true;
  return Boolean(button.closest("a[href], label, summary, select") || button.querySelector("a[href], input"));
}

/**
 * Whether a style sheet shows something else when a control has the focus or the pointer, as CSS-only menus do.
 * @param {Element} button
 */
function opensByStyle(button) {
  const neighbour = button.nextElementSibling;
  if (!neighbour) return false;
  const isShown = neighbour.checkVisibility({ visibilityProperty: true, opacityProperty: true });
  // After a tap on the control, its menu is open.
  if (isShown && !button.matches(":hover, :focus")) return false;
  const selectors = Array.from(document.styleSheets).flatMap((sheet) => {
    try {
      return Array.from(sheet.cssRules, (rule) => (rule instanceof CSSStyleRule ? rule.selectorText : ""));
    } catch {
      return [];
    }
  });
  const showsAnother = /:(?:hover|focus)[\w-]*[\s+~>]+[^\s,]/;
  const withState = selectors.filter((selector) => (isShown ? showsAnother : /:(?:hover|focus)/).test(selector));
  const withoutState = withState.map((selector) => selector.replace(/:(?:hover|focus(?:-within|-visible)?)/g, ""));
  return withoutState.some((selector) => isValidSelector(selector) && neighbour.matches(selector));
}

/** An image that is lazy and not yet asked for is not complete. @param {Element} element */
function imageFlaws(element) {
  const image = /** @type {HTMLImageElement} */ (element);
  const source = image.currentSrc;
  const isBroken = source && image.getAttribute("src") !== "" && image.complete && image.naturalWidth === 0;
  const awaitsSource = Object.keys(image.dataset).some((name) => /src|original|lazy/i.test(name));
  if (!isBroken || awaitsSource) return [];
  // An SVG without a size of its own has no natural width either, but it decodes.
  const decoding = image.decode().then(
    () => [],
    () => [flaw("broken_image", image, source)],
  );
  return [decoding];
}

function mixedContentFlaws() {
  if (location.protocol !== "https:") return [];
  const users = document.querySelectorAll("img, script, iframe, video, audio, source, embed, link[rel~=stylesheet], form");
  return Array.from(users).flatMap((element) => {
    const url = URL.parse(element.getAttribute("src") ?? element.getAttribute("href") ?? element.getAttribute("action") ?? "");
    const isInsecure = url?.protocol === "http:" && !/^(?:localhost|.*\.localhost|127\..*|\[::1\])$/.test(url.hostname);
    return isInsecure ? [flaw("mixed_content", element, url.href)] : [];
  });
}

/** Blames the outermost element that sticks out and that nothing clips. */
function overflowFlaws() {
  const { documentElement: root, body } = document;
  const excess = (document.scrollingElement?.scrollWidth ?? 0) - innerWidth;
  const clips = (/** @type {Element} */ element) => getComputedStyle(element).overflowX !== "visible";
  const isLocked = (/** @type {Element} */ element) => /hidden|clip/.test(getComputedStyle(element).overflowX);
  if (!body || excess <= OVERFLOW_TOLERANCE || document.contentType !== "text/html") return [];
  if (isLocked(root) || isLocked(body)) return [];
  const sticksOut = (/** @type {Element} */ element) => {
    const box = element.getBoundingClientRect();
    const onRight = box.right + scrollX > innerWidth + OVERFLOW_TOLERANCE;
    const onLeft = box.left + scrollX < -OVERFLOW_TOLERANCE;
    return onRight || (onLeft && root.dir === "rtl");
  };
  const queue = Array.from(body.children);
  for (const element of queue) {
    if (getComputedStyle(element).position === "fixed") continue;
    if (sticksOut(element)) return [{ ...flaw("horizontal_overflow", element, selectorOf(element)), label: `${excess} px` }];
    if (clips(element)) continue;
    for (const child of element.children) queue.push(child);
  }
  return [{ type: "horizontal_overflow", subject: "text that does not wrap", label: `${excess} px` }];
}

/** The flaws that a script could still fix. */
function wiringFlaws() {
  const allButtons = visibleElements("button, input[type=button], [role=button]:not(a[href])");
  const buttons = allButtons.filter((button) => !worksWithoutScript(button));
  const wirings = buttons.map(wiringOf);
  const links = visibleElements("a[href]");
  const flaws = [
    ...links.flatMap(placeholderFlaws),
    ...(fragmentsAreRoutes(links) ? [] : links.flatMap(anchorFlaws)),
    ...visibleElements("[aria-controls]").flatMap(ariaFlaws),
  ];
  for (const [index, button] of buttons.entries()) {
    const found = unwiredFlaws("unwired_control", button, wirings[index]);
    if (found.length > 0 && !opensByStyle(button)) flaws.push(...found);
  }
  return { flaws, delegated: wirings.filter((wiring) => wiring === "delegated").length };
}

/** The addresses on this site to which only links that a script handles lead. */
function scriptedLinks() {
  const links = /** @type {HTMLAnchorElement[]} */ (queryAllRoots("a[href]"));
  const own = links.filter((link) => link.origin === location.origin);
  const byAddress = Map.groupBy(own, (link) => link.href.split("#")[0]);
  const scripted = withMemoization(() => [...byAddress].filter(([, same]) => same.every(isScriptedLink)));
  return scripted.slice(0, MAX_SCRIPTED_LINKS).map(([address]) => address);
}

/** Where the page shows code that reads like a garbled text. A snapshot does not list all wrappers of code. */
function codeBlocks() {
  const blocks = visibleElements("pre, code, samp, kbd, [role=code], .CodeMirror, .cm-editor, .monaco-editor, .ace_editor");
  // A heading holds no listing, so there `pre` only styles a badge.
  const listings = blocks.filter((block) => !block.matches(":is(h1, h2, h3, h4, h5, h6) pre"));
  const suspect = listings.filter((block) => /undefined|NaN|null|Invalid|object|[{%&_]|\w\.\w/.test(block.textContent ?? ""));
  return suspect.slice(0, MAX_CODE_BLOCKS).map(boundsOf);
}

/** The flaws that this document has been given time to fix. @type {Set<string>} */
const confirmedFlaws = new Set();

api.inspect = async () => {
  let wiring = wiringFlaws();
  const hasNewFlaw = wiring.flaws.some((found) => !confirmedFlaws.has(found.subject));
  if (hasNewFlaw) {
    const hasWaited = await waitForLateTimers();
    if (hasWaited) wiring = wiringFlaws();
  }
  for (const found of wiring.flaws) confirmedFlaws.add(found.subject);
  const imageChecks = visibleElements("img").flatMap(imageFlaws);
  const images = (await Promise.all(imageChecks)).flat();
  const flaws = [...wiring.flaws, ...images, ...mixedContentFlaws(), ...overflowFlaws(), ...usabilityFlaws()];
  return {
    flaws: flaws.slice(0, MAX_FLAWS),
    delegated: wiring.delegated,
    scriptedLinks: scriptedLinks(),
    codeBlocks: codeBlocks(),
    unanswered: unansweredRequests(),
    ...tapEffects(),
  };
};
