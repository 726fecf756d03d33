// Reads the document into retap's element model.

const MAX_ELEMENTS = 100_000;
/** Elements that are looked at and not listed cost time too. */
const MAX_VISITED = 300_000;
/** How many more are looked at in the rows that a search found. */
const MAX_VISITED_IN_RECORDS = 100_000;
const MAX_DEPTH = 1000;
const MAX_TEXT_LENGTH = 20_000;
const UNREAD_TAGS = wordSet("script style noscript template head");
const OPAQUE_TAGS = wordSet("input textarea iframe frame video audio canvas object");
const LANDMARK_TAGS = wordSet("iframe frame video canvas");
const TAP_EVENTS = ["click", "mousedown", "pointerdown", "mouseup", "pointerup"];

const listed = {
  /** The elements of the latest snapshot. @type {Element[]} */
  elements: [],
  /** The `identityOf` each one at that time, or "" if it is not checked. @type {string[]} */
  identities: [],
};

/**
 * An element that is listed.
 * @typedef {object} Entry
 * @property {Element} element
 * @property {string} role
 * @property {string} text
 * @property {boolean} clickable
 * @property {boolean} scrollable
 * @property {boolean} ticking
 * @property {boolean} flows Its text runs on into that of its parent.
 * @property {boolean} essential It is listed for more than its text.
 * @property {boolean} truncated
 * @property {Entry[]} children
 */

/**
 * What an element takes from its ancestors.
 * @typedef {object} Inherited
 * @property {boolean} pointer The cursor is a pointer.
 * @property {boolean} transparent
 * @property {boolean} ticking
 * @property {boolean} absorbed It is inside a control or heading that is named by its content.
 * @property {boolean} inRecord It is inside a row or card that the search found.
 * @property {number} depth
 */

/**
 * What an element gives to its parent.
 * @typedef {{entries: Entry[], line: string, flows: boolean, hasControl: boolean}} Reading
 */

/** The state of the snapshot that is being taken. */
const reading = {
  count: 0,
  visited: 0,
  visitedInRecords: 0,
  /** How many elements were left unread. */
  skipped: 0,
  hasCutText: false,
  /** A part that the search found could not be read. */
  lostHit: false,
  matched: /** @type {Map<Element, string[]>} */ (new Map()),
  sought: /** @type {Sought[]} */ ([]),
  search: /** @type {ReturnType<typeof searchDocument> | undefined} */ (undefined),
};

/** The search is made only once a limit is met, since most documents are read whole. */
function searchResult() {
  if (reading.sought.length === 0) return undefined;
  reading.search ??= searchDocument(reading.sought);
  return reading.search;
}

/**
 * Past the limits, only what the search found is read.
 * @param {Element} element
 * @param {Inherited} inherited
 */
function mayRead(element, inherited) {
  if (inherited.depth > MAX_DEPTH) {
    reading.lostHit ||= Boolean(searchResult()?.paths.has(element));
    return false;
  }
  if (reading.count < MAX_ELEMENTS) {
    reading.visited++;
    if (reading.visited <= MAX_VISITED) return true;
  }
  const search = searchResult();
  if (!search) return false;
  if (search.paths.has(element)) return true;
  // The row in which the limit was met began before the search was made.
  const isInRecord = inherited.inRecord || search.records.has(/** @type {Element} */ (element.closest("tr, li")));
  if (!isInRecord) return false;
  reading.visitedInRecords++;
  return reading.visitedInRecords <= MAX_VISITED_IN_RECORDS;
}

/**
 * A long text is cut, unless the search found something in it.
 * @param {Element} element
 * @param {string} line
 */
function keptText(element, line) {
  if (line.length <= MAX_TEXT_LENGTH || searchResult()?.paths.has(element)) return line;
  reading.hasCutText = true;
  return line.slice(0, MAX_TEXT_LENGTH);
}

/**
 * @param {Element} element
 * @param {boolean} isTransparent
 * @param {string} overflow
 */
function isUnseen(element, isTransparent, overflow) {
  const { style, display } = styleOf(element);
  if (display === "none") return true;
  if (display !== "contents" && !element.checkVisibility()) return true;
  if (isTransparent && style.pointerEvents === "none") {
    const isField = takesText(element) || element instanceof HTMLInputElement;
    if (!isField) return true;
  }

  // What is left is a box of no height that clips its content.
  if (overflow.endsWith("visible") || display.startsWith("inline") || display === "contents") return false;
  if (element === document.body || element === document.documentElement) return false;
  if (element.getBoundingClientRect().height) return false;
  // An editor may keep its field in such a box.
  const field = element.localName === "textarea" ? element : element.querySelector(":scope > textarea:only-child");
  const holdsEditorField = field && element.clientWidth <= MAX_HIDDEN_FIELD_SIDE && widgetOf(field);
  return !holdsEditorField;
}

/** @param {Element} element */
function listensForTaps(element) {
  const types = listenerTypes.get(element);
  if (types && types.size >= DELEGATION_ROOT_TYPES) return false;
  return Boolean(/** @type {HTMLElement} */ (element).onclick) || TAP_EVENTS.some((type) => types?.has(type));
}

/**
 * @param {Element} element
 * @param {Inherited} inherited
 * @returns {Reading | undefined}
 */
function readElement(element, inherited) {
  const tag = element.localName;
  if (UNREAD_TAGS.has(tag)) return undefined;
  if (!mayRead(element, inherited)) {
    reading.skipped++;
    return undefined;
  }
  const skippedBefore = reading.skipped;
  if (tag === "br") return { entries: [], line: " ", flows: true, hasControl: false };
  const { style, display, visible } = styleOf(element);
  const { overflow } = style;
  const isTransparent = style.opacity === "0";
  // A file input is commonly hidden behind a button of the page's own, and still takes files.
  const takesFiles = element instanceof HTMLInputElement && element.type === "file";
  const unseen = isUnseen(element, isTransparent, overflow);
  if (unseen && !takesFiles) return undefined;
  const role = roleOf(element);
  const absorbs = NAMED_BY_CONTENT.has(role) && (CONTROL_ROLES.has(role) || role === "heading");
  const own = {
    pointer: style.cursor === "pointer",
    // What is transparent shows no text, but a control in it may appear under the pointer.
    transparent: (inherited.transparent || isTransparent) && !absorbs,
    ticking: inherited.ticking || tickingNodes.has(element) || role === "timer" || role === "marquee",
    absorbed: inherited.absorbed || absorbs,
    inRecord: inherited.inRecord || Boolean(reading.search?.records.has(element)),
    depth: inherited.depth + 1,
  };
  const isOpaque = OPAQUE_TAGS.has(tag) || isEditingHost(element) || (tag === "select" && role === "combobox");
  const childNodes = isOpaque ? [] : renderedChildren(element);
  const isTextVisible = visible && !own.transparent && !isFolded(element);
  const content = readChildren(childNodes, own, isTextVisible);
  if (element instanceof HTMLOptionElement) content.line = element.label;
  const flows = inherited.absorbed || display.startsWith("inline") || display === "contents";
  const line = display === "inline" || display === "contents" ? content.line : ` ${content.line} `;

  const isLabelOfField = element instanceof HTMLLabelElement && element.control?.checkVisibility();
  const invitesTaps = (own.pointer && !inherited.pointer) || (listensForTaps(element) && !content.hasControl);
  const isPage = element === document.body || element === document.documentElement;
  const isControl = CONTROL_ROLES.has(role) || tag === "select";
  const actsAsControl = invitesTaps && !isLabelOfField && !isPage && !inherited.absorbed;
  const clickable = !unseen && (isControl || actsAsControl);
  const mayScroll = /auto|scroll/.test(overflow) && !isPage && tag !== "textarea";
  const scrollable = mayScroll && hasOverflow(element);

  // A generic wrapper around a single piece of text leaves that text to its child.
  const takesChildText = content.plainParts > 1 || (content.plainParts > 0 && (role !== "generic" || clickable));
  const showsText = content.hasText || takesChildText || absorbs;
  const wholeText = showsText ? collapseWhitespace(content.line) : "";
  const text = keptText(element, wholeText);
  const truncated = reading.skipped > skippedBefore || text.length < wholeText.length;

  const isMarked = element.hasAttribute("id") || element.hasAttribute("data-testid") || element.hasAttribute("aria-label");
  const isStructure = role !== "generic" || scrollable || isMarked || LANDMARK_TAGS.has(tag);
  const essential = clickable || takesFiles || reading.matched.has(element) || (isStructure && !own.transparent);
  const result = { entries: content.entries, line, flows, hasControl: content.hasControl || clickable };
  if (!flows && text === "") {
    // A block without text has no line for its children to run into.
    for (const entry of content.entries) entry.flows = false;
  }
  if ((visible || takesFiles) && (essential || text)) {
    reading.count++;
    const repeats = (/** @type {Entry} */ child) => !child.essential && child.children.length === 0 && child.text === text;
    const children = content.entries.filter((child) => !repeats(child));
    const ticking = own.ticking || content.entries.some((child) => child.ticking && child.flows && text !== "");
    result.entries = [{ element, role, text, clickable, scrollable, ticking, flows, essential, truncated, children }];
  }
  return result;
}

/** @param {Element} element */
function hasOverflow(element) {
  return element.scrollHeight > element.clientHeight + 1 || element.scrollWidth > element.clientWidth + 1;
}

/** @param {Element} element */
function isFolded(element) {
  return element instanceof HTMLDetailsElement && !element.open;
}

/**
 * @param {Node[]} nodes
 * @param {Inherited} inherited
 * @param {boolean} showsText
 */
function readChildren(nodes, inherited, showsText) {
  const content = { entries: /** @type {Entry[]} */ ([]), line: "", hasText: false, plainParts: 0, hasControl: false };
  for (const node of nodes) {
    if (node instanceof Text && showsText) {
      content.line += node.data;
      content.hasText ||= /\S/.test(node.data);
    }
    const child = node instanceof Element ? readElement(node, inherited) : undefined;
    if (!child) continue;
    for (const entry of child.entries) content.entries.push(entry);
    content.line += child.flows ? child.line : " ";
    if (child.flows && !child.hasControl && /\S/.test(child.line)) content.plainParts++;
    content.hasControl ||= child.hasControl;
  }
  return content;
}

/**
 * Hit tests are slow, so plain text is tested only when something is found to cover the page.
 * @param {Described[]} described
 */
function markHittable(described) {
  let overlaid = false;
  const view = { innerWidth, innerHeight };
  const inView = described.map((_, index) => index).filter((index) => visiblePart(described[index].bounds, view));
  const test = (/** @type {number} */ index) => {
    const { point, cover } = reachablePoint(listed.elements[index]);
    if (!point) overlaid ||= isOverlay(cover, listed.elements[index]);
    described[index].hittable = Boolean(point) && described[index].enabled;
  };
  const isTested = (/** @type {number} */ index) => described[index].clickable || described[index].role === "heading";
  for (const index of inView.filter(isTested)) test(index);
  for (const index of inView.filter((index) => !isTested(index))) {
    if (overlaid) test(index);
    else described[index].hittable = true;
  }
  return overlaid;
}

/** @param {string[]} selectors */
function matchSelectors(selectors) {
  reading.matched = new Map();
  for (const selector of selectors) {
    for (const element of queryAllRoots(selector)) {
      const earlier = reading.matched.get(element) ?? [];
      reading.matched.set(element, [...earlier, selector]);
    }
  }
}

/** @param {string} selector */
function isValidSelector(selector) {
  try {
    document.createDocumentFragment().querySelector(selector);
    return true;
  } catch {
    return false;
  }
}

/** What a control says, to notice that a list has reused it for another row. @param {Element} element */
function identityOf(element) {
  return `${element.getAttribute("aria-label")} ${element.getAttribute("href")} ${element.textContent?.slice(0, 200)}`;
}

/** The page as it was before the first input to it. */
const arrival = { identity: /** @type {string | undefined} */ (undefined) };
const navigationEntries = performance.getEntriesByType.bind(performance, "navigation");

function pageIdentity() {
  return `${location.pathname} ${document.title} ${document.querySelector("h1")?.textContent}`;
}

onInput.push(() => {
  arrival.identity ??= pageIdentity();
});

/** The document's status if that is an error, until the app turns it into another page without loading one. */
function errorStatus() {
  const [entry] = /** @type {PerformanceNavigationTiming[]} */ (navigationEntries());
  const isSamePage = arrival.identity === undefined || arrival.identity === pageIdentity();
  return entry?.responseStatus >= 400 && isSamePage ? entry.responseStatus : undefined;
}

api.snapshot = (/** @type {string[]} */ selectors, /** @type {Sought[]} */ sought = []) =>
  withMemoization(() => readDocument(selectors, sought));

/**
 * @param {string[]} selectors
 * @param {Sought[]} sought
 */
function readDocument(selectors, sought) {
  const invalidSelector = selectors.find((selector) => !isValidSelector(selector));
  if (invalidSelector !== undefined) return { invalidSelector };
  matchSelectors(selectors);
  Object.assign(reading, {
    count: 0,
    visited: 0,
    visitedInRecords: 0,
    skipped: 0,
    hasCutText: false,
    lostHit: false,
    sought,
    search: undefined,
  });
  lastRead.changes = changes.all;
  const root = document.documentElement;
  const inherited = { pointer: false, transparent: false, ticking: false, absorbed: false, inRecord: false, depth: 0 };
  const top = root && readElement(root, inherited);
  const focused = focusedElement();
  /** @type {Described[]} */
  const elements = [];
  listed.elements = [];
  listed.identities = [];
  const list = (/** @type {Entry} */ entry, /** @type {number} */ depth, /** @type {boolean} */ inLine) => {
    const inline = inLine && entry.flows;
    elements.push(describeEntry(entry, depth, inline, focused));
    listed.elements.push(entry.element);
    listed.identities.push(entry.clickable && !entry.ticking ? identityOf(entry.element) : "");
    for (const child of entry.children) list(child, depth + 1, inline || entry.text !== "");
  };
  for (const entry of top?.entries ?? []) list(entry, 0, false);
  const overlaid = markHittable(elements);
  const frames = [];
  for (const [index, element] of elements.entries()) {
    const isFrame = /^i?frame$/.test(element.class);
    if (isFrame && element.bounds.width > 1) frames.push({ index, ...frameOrigin(index) });
  }
  const viewport = { width: innerWidth, height: innerHeight };
  const truncated = reading.skipped > 0;
  const tree = {
    location: location.href,
    title: collapseWhitespace(document.title),
    viewport,
    elements,
    overlaid,
    truncated,
    errorStatus: errorStatus(),
  };
  const searched = reading.search?.complete.map((isComplete) => isComplete && !reading.lostHit) ?? [];
  reading.search = undefined;
  return { tree, frames, searched: truncated || reading.hasCutText ? searched : undefined };
}

/** @param {number} index */
api.element = (index) => listed.elements[index];

/** Where a frame's content begins, and how much a transform scales it. @param {number} index */
function frameOrigin(index) {
  const frame = listed.elements[index];
  const box = frame.getBoundingClientRect();
  const style = getComputedStyle(frame);
  const laidOutWidth = /** @type {HTMLElement} */ (frame).offsetWidth;
  // The laid-out width is rounded, so a difference of under a pixel is no scaling.
  const scale = laidOutWidth > 0 && Math.abs(box.width - laidOutWidth) >= 1 ? box.width / laidOutWidth : 1;
  return {
    x: Math.round(box.x + scale * (frame.clientLeft + parseFloat(style.paddingLeft))),
    y: Math.round(box.y + scale * (frame.clientTop + parseFloat(style.paddingTop))),
    scale,
  };
}
