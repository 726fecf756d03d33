// Looks for flaws in the markup. Nothing counts as a flaw if a script may be compensating for it.

const MAX_FLAWS = 200;
const MAX_READ_HANDLER = 1500;
/** Rounding makes many a page a pixel or two too wide. */
const OVERFLOW_TOLERANCE = 2;
const ACTIVATING_EVENTS = [...TAP_EVENTS, "dblclick", "touchstart", "touchend", "contextmenu"];
/** Events other than activation that show that an element has behaviour of its own. */
const SECONDARY_EVENTS = ["mouseenter", "mouseover", "pointerenter", "pointerover", "focus", "keydown", "dragstart", "command"];
/** How long a page that seems to have flaws is given for a timer that may fix them. */
const MAX_START_UP_MS = 4000;
/** Attributes by which a framework or the browser handles a control. */
const FRAMEWORK_ATTRIBUTE = /^(?:hx-|data-(?:hx|action|toggle|bs-toggle|dismiss|bs-dismiss)|x-on|@|wire:|phx-|on:|jsaction|popovertarget|commandfor|interestfor)/;

/**
 * @typedef {object} Flaw
 * @property {string} type
 * @property {string} subject
 * @property {string} label
 * @property {Box} [bounds]
 * @property {string} [doubt]
 */

/**
 * @param {EventTarget} target
 * @param {string[]} types
 */
function hasListener(target, types) {
  const properties = /** @type {Record<string, unknown>} */ (/** @type {unknown} */ (target));
  return types.some((type) => listenerTypes.get(target)?.has(type) || properties[`on${type}`]);
}

/**
 * React listens at its root for everything, and keeps the real handlers in a property of each element.
 * @param {Element} element
 */
function reactProperties(element) {
  const key = Object.keys(element).find((name) => name.startsWith("__reactProps$"));
  return key ? Object.entries(/** @type {any} */ (element)[key] ?? {}) : undefined;
}

/** The functions that listen on each target for an activating event. @type {WeakMap<EventTarget, Set<unknown>>} */
const activationListeners = new WeakMap();

intercept(EventTarget.prototype, "addEventListener", (original, self, args) => {
  const result = native.apply(original, self, args);
  const [type, listener] = args;
  if (ACTIVATING_EVENTS.includes(type)) {
    const target = self ?? globalThis;
    const listeners = activationListeners.get(target) ?? new Set();
    listeners.add(listener);
    activationListeners.set(target, listeners);
  }
  return result;
});

/**
 * The selectors by which a short delegated handler picks its elements. Empty if its source does not show them.
 * @param {unknown} listener
 */
function selectorsPickedBy(listener) {
  const source = typeof listener === "function" ? native.apply(native.source, listener, []) : "";
  if (source.length > MAX_READ_HANDLER) return [];
  const [head = "", parameter] = /^(?:async\s*)?(?:function\s*\w*\s*)?\(?\s*(\w+)/.exec(source) ?? [];
  const body = source.slice(head.length);
  const passesEventOn = new RegExp(`\\b${parameter}\\b(?!\\.)|\\.target\\b(?!\\??\\.(?:closest|matches|dataset|classList)\\b)`).test(body);
  const picksDynamically = /composedPath|arguments|(?:closest|matches|contains)\(\s*[^'"\s]|dataset\[/.test(body);
  if (passesEventOn || picksDynamically) return [];
  const found = (/** @type {RegExp} */ pattern) => Array.from(body.matchAll(pattern), (match) => match[match.length - 1]);
  const selectors = [
    ...found(/(?:closest|matches)\(\s*(['"])(.+?)\1\s*\)/g),
    ...found(/classList\.contains\(\s*(['"])(.+?)\1/g).map((name) => `.${name}`),
    ...found(/target\??\.dataset\.(\w+)/g).map((name) => `[data-${name.replace(/[A-Z]/g, "-$&").toLowerCase()}]`),
  ];
  return selectors.every(isValidSelector) ? selectors : [];
}

/**
 * Whether an element has a listener, or an attribute by which a framework handles it.
 * @param {Element} element
 */
function hasOwnHandler(element) {
  if (hasListener(element, [...ACTIVATING_EVENTS, ...SECONDARY_EVENTS])) return true;
  return element.getAttributeNames().some((name) => FRAMEWORK_ATTRIBUTE.test(name));
}

/** @param {Element} element */
function hasReactHandler(element) {
  const properties = reactProperties(element) ?? [];
  return properties.some(([name, value]) => value && /^on(?:Click|Double|Mouse|Pointer|Touch|Focus)/.test(name));
}

/**
 * How scripts handle an element:
 * - "own": it has a handler of its own;
 * - "delegated": a handler further up may be for it;
 * - "unpicked": the handlers further up are for other elements only;
 * - "none": nothing listens.
 * @param {Element} element
 * @returns {"own" | "delegated" | "unpicked" | "none"}
 */
function wiringOf(element) {
  if ([element, ...element.querySelectorAll("*")].some(hasOwnHandler)) return "own";
  /** @type {EventTarget[]} */
  const further = [document, globalThis];
  for (let above = /** @type {Element | null} */ (element); above; above = renderedParent(above)) {
    if (hasReactHandler(above)) return above === element ? "own" : "delegated";
    const isReactRoot = Object.keys(above).some((name) => name.startsWith("__reactContainer$")) && reactProperties(element);
    if (!isReactRoot) further.push(above);
    if (above.parentNode instanceof ShadowRoot) further.push(above.parentNode);
  }
  const listeners = further.flatMap((/** @type {any} */ target) => [
    ...(activationListeners.get(target) ?? []),
    ...ACTIVATING_EVENTS.map((type) => target[`on${type}`]).filter(Boolean),
  ]);
  if (listeners.length === 0) return "none";
  const mayPick = (/** @type {string[]} */ selectors) => {
    if (selectors.length === 0) return true;
    return selectors.some((selector) => element.closest(selector) ?? element.querySelector(selector));
  };
  return listeners.map(selectorsPickedBy).some(mayPick) ? "delegated" : "unpicked";
}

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
  const box = element.getBoundingClientRect();
  const label = nameOf(element, roleOf(element));
  const bounds = { x: Math.round(box.x), y: Math.round(box.y), width: Math.ceil(box.width), height: Math.ceil(box.height) };
  return { type, subject: (subject ?? (label || selectorOf(element))).slice(0, 500), label, bounds, doubt };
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
 * @param {Element} link
 * @returns {Flaw[]}
 */
function linkFlaws(link) {
  const written = (link.getAttribute("href") ?? "").trim();
  if (/^(?:#!?|javascript:\s*(?:void\s*\(?\s*0\s*\)?)?\s*;?)$/i.test(written)) {
    // `#` is also the plainest way to the top of the page, and marks the current item of a menu.
    const leadsToTop = /\btop\b|[↑⬆▲]/i.test(nameOf(link, "link"));
    const isMenuItem = link.matches("[aria-current], [aria-haspopup], [aria-disabled=true], .active, .disabled");
    if (leadsToTop || isMenuItem) return [];
    return unwiredFlaws("placeholder_link", link, wiringOf(link));
  }
  const url = URL.parse(written, document.baseURI);
  if (!url?.hash || url.href.split("#")[0] !== location.href.split("#")[0]) return [];
  const raw = url.hash.slice(1);
  // Unlike `decodeURIComponent`, this does not throw on a malformed escape.
  const fragment = new URLSearchParams(`f=${raw.replace(/[+&]/g, encodeURIComponent)}`).get("f") ?? raw;
  const isRoute = /^[/!]|[=/]|:~:/.test(fragment) || hasListener(globalThis, ["hashchange", "popstate"]);
  if (isRoute || fragment.toLowerCase() === "top") return [];
  if (isOnPage(raw) || isOnPage(fragment) || isOnPage(`user-content-${fragment}`)) return [];
  const wiring = wiringOf(link);
  if (wiring === "own") return [];
  const doubt = wiring === "delegated" ? "a handler further up the page may serve it" : undefined;
  return [flaw("anchor_missing", link, fragment, doubt)];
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
  if (!neighbour || neighbour.checkVisibility({ visibilityProperty: true, opacityProperty: true })) return false;
  const selectors = Array.from(document.styleSheets).flatMap((sheet) => {
    try {
      return Array.from(sheet.cssRules, (rule) => (rule instanceof CSSStyleRule ? rule.selectorText : ""));
    } catch {
      return [];
    }
  });
  const withState = selectors.filter((selector) => /:(?:hover|focus)/.test(selector));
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
  const flaws = [
    ...visibleElements("a[href]").flatMap(linkFlaws),
    ...visibleElements("[aria-controls]").flatMap(ariaFlaws),
  ];
  for (const [index, button] of buttons.entries()) {
    const found = unwiredFlaws("unwired_control", button, wirings[index]);
    if (found.length > 0 && !opensByStyle(button)) flaws.push(...found);
  }
  return { flaws, delegated: wirings.filter((wiring) => wiring === "delegated").length };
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
  const flaws = [...wiring.flaws, ...images, ...mixedContentFlaws(), ...overflowFlaws()].slice(0, MAX_FLAWS);
  return { flaws, delegated: wiring.delegated, tapEffects: tapEffects() };
};
