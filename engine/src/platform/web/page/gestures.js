// Finds what the listed elements offer besides a tap: hovering, double and right taps, dragging and choosing files.

const MAX_SEARCHED_ELEMENTS = 20_000;
const MAX_OFFERS_OF_A_KIND = 40;
const OPERABLE = "a[href], button, input, select, summary, [role=button], [role=menuitem], [onclick]";
/** The properties by which a `:hover` rule shows what was hidden. */
const SHOWING_PROPERTIES = ["display", "visibility", "opacity", "max-height", "height"];
const BIN_WORDS = /trash|delete|remove|discard|recycle|archive|(?<![a-z])bin(?![a-z])/i;
const SORTABLE = "[draggable=true], [aria-roledescription=sortable], [aria-roledescription=draggable]";

/** @typedef {{element: number, kind: string, to?: number, accept?: string}} Offer */

/** The `accept` of the file chooser that a tap on each element opened. @type {WeakMap<Element, string>} */
const openedChoosers = new WeakMap();
/** @type {Element | undefined} */
let pressedElement;

listenOnWindow(
  "pointerdown",
  (event) => {
    pressedElement = event.composedPath().find((/** @type {Element} */ part) => listed.elements.includes(part));
  },
  { capture: true, passive: true },
);

for (const [owner, name] of /** @type {const} */ ([[HTMLElement.prototype, "click"], [HTMLInputElement.prototype, "showPicker"]])) {
  intercept(owner, name, (original, self, args) => {
    // An input that is in the document is listed, and takes files without its button.
    const isDetachedChooser = self instanceof HTMLInputElement && self.type === "file" && !self.isConnected;
    if (isDetachedChooser && pressedElement) openedChoosers.set(pressedElement, self.accept);
    return native.apply(original, self, args);
  });
}

/**
 * The selectors of the rules that show something under the pointer.
 * @param {CSSRuleList} rules
 * @param {string} parent The selector for which `&` stands.
 * @returns {string[]}
 */
function hoverSelectorsIn(rules, parent) {
  const selectors = [];
  for (const rule of rules) {
    const { style, cssRules } = /** @type {CSSStyleRule} */ (rule);
    const selector = rule instanceof CSSStyleRule ? rule.selectorText.replaceAll("&", `:is(${parent})`) : parent;
    const shows = style && SHOWING_PROPERTIES.some((property) => style.getPropertyValue(property) !== "");
    if (shows && selector.includes(":hover")) selectors.push(selector);
    if (cssRules?.length) selectors.push(...hoverSelectorsIn(cssRules, selector));
  }
  return selectors;
}

/** @type {WeakMap<CSSStyleSheet, {ruleCount: number, selectors: string[]}>} */
const hoverSelectorCache = new WeakMap();

/** @param {CSSStyleSheet} sheet */
function hoverSelectorsOf(sheet) {
  let rules;
  try {
    rules = sheet.cssRules;
  } catch {
    // The rules of another origin cannot be read.
    return [];
  }
  const known = hoverSelectorCache.get(sheet);
  if (known?.ruleCount === rules.length) return known.selectors;
  const selectors = hoverSelectorsIn(rules, ":root");
  hoverSelectorCache.set(sheet, { ruleCount: rules.length, selectors });
  return selectors;
}

/**
 * Whether an element is hidden, and is or holds a control.
 * @param {Element} element
 * @param {Map<Element, number>} indexes
 */
function hidesControl(element, indexes) {
  const control = element.matches(OPERABLE) ? element : element.querySelector(OPERABLE);
  return control !== null && !indexes.has(control);
}

/**
 * The elements on which the pointer must rest for a style sheet to show a hidden control.
 * @param {Map<Element, number>} indexes
 */
function styledMenuHeads(indexes) {
  /** @type {Set<Element>} */
  const heads = new Set();
  for (const root of allRoots()) {
    for (const selector of [...root.styleSheets, ...root.adoptedStyleSheets].flatMap(hoverSelectorsOf)) {
      const whileHovered = selector.replace(/(?<!\\):hover\b/g, ":is(*)");
      if (!isValidSelector(whileHovered)) continue;
      const followsHead = /:hover\s*[+~]/.test(selector);
      for (const menu of root.querySelectorAll(whileHovered)) {
        if (menu.matches(":hover") || !hidesControl(menu, indexes)) continue;
        const head = followsHead ? menu.previousElementSibling : menu.parentElement;
        const isShown = head?.checkVisibility({ visibilityProperty: true, opacityProperty: true });
        const isHidden = !menu.checkVisibility({ visibilityProperty: true, opacityProperty: true }) || !menu.clientHeight;
        if (head && isShown && isHidden) heads.add(head);
      }
    }
  }
  return heads;
}

/**
 * The types of event for which the app has given the element itself a handler.
 * @param {Element} element
 */
function handledEvents(element) {
  const listeners = listenerTypes.get(element);
  if (listeners && listeners.size >= DELEGATION_ROOT_TYPES) return new Set();
  const types = new Set(listeners);
  for (const type of ["click", "dblclick", "contextmenu", "mouseenter", "mouseover", "drop"]) {
    if (Reflect.get(element, `on${type}`)) types.add(type);
  }
  for (const [name, handler] of reactProperties(element) ?? []) {
    if (handler && name.startsWith("on")) types.add(name.slice(2).toLowerCase().replace("doubleclick", "dblclick"));
  }
  return types;
}

/**
 * The listed element to aim at for a gesture on `element`. A container is aimed at through a text in it, since a
 * control may lie at its centre.
 * @param {Element} element
 * @param {Map<Element, number>} indexes
 */
function aimedPart(element, indexes) {
  const hasOwnText = (/** @type {Element} */ part) => {
    return Array.from(part.childNodes).some((node) => node instanceof Text && /\S/.test(node.data));
  };
  if (indexes.has(element) && (hasOwnText(element) || element.matches(OPERABLE))) return indexes.get(element);
  const parts = Array.from(element.querySelectorAll("*")).filter((part) => indexes.has(part));
  const text = parts.find((part) => hasOwnText(part) && !part.closest(OPERABLE));
  return indexes.get(text ?? parts.find((part) => part.matches(OPERABLE)) ?? element);
}

/** Whether the cursor offers to move the element itself, and not something around it. @param {Element} element */
function isGrabbed(element) {
  const offersMove = (/** @type {Element | null} */ part) => part !== null && /grab|^move/.test(getComputedStyle(part).cursor);
  return offersMove(element) && !offersMove(element.parentElement);
}

/**
 * Where to drop an element: on the next one of its list, or else on something that takes drops.
 * @param {Element} dragged
 * @param {Element[]} draggables
 * @param {Element[]} zones
 */
function dropTarget(dragged, draggables, zones) {
  const isApart = (/** @type {Element} */ other) => !other.contains(dragged) && !dragged.contains(other);
  const isAlike = (/** @type {Element} */ other) => isApart(other) && other.className === dragged.className;
  const follows = (/** @type {Element} */ other) => dragged.compareDocumentPosition(other) & Node.DOCUMENT_POSITION_FOLLOWING;
  const isBin = (/** @type {Element} */ zone) => {
    const parts = [zone, ...Array.from(zone.children).slice(0, 3)];
    return parts.some((part) => BIN_WORDS.test(["id", "class", "aria-label", "title"].map((name) => part.getAttribute(name)).join(" ")));
  };
  return zones.find((zone) => isApart(zone) && !isBin(zone)) ?? draggables.find((other) => isAlike(other) && follows(other));
}

api.affordances = () => {
  const indexes = new Map(listed.elements.map((element, index) => [element, index]));
  /** @type {Offer[]} */
  const offers = [];
  /** @type {Record<string, number>} */
  const counts = {};
  const offer = (/** @type {Element} */ element, /** @type {string} */ kind, details = {}) => {
    if (counts[kind] >= MAX_OFFERS_OF_A_KIND) return;
    const index = aimedPart(element, indexes);
    if (index === undefined) return;
    counts[kind] = (counts[kind] ?? 0) + 1;
    offers.push({ element: index, kind, ...details });
  };
  for (const head of styledMenuHeads(indexes)) offer(head, "hoverMenu");

  const draggables = [];
  const zones = [];
  for (const element of queryAllRoots("*").slice(0, MAX_SEARCHED_ELEMENTS)) {
    const events = handledEvents(element);
    const isDraggable = element.matches(SORTABLE) || (indexes.has(element) && isGrabbed(element));
    if (events.size === 0 && !isDraggable && !openedChoosers.has(element)) continue;
    if (element.matches("html, body, input, textarea") || !element.checkVisibility()) continue;
    const index = indexes.get(element);
    if (index !== undefined && element.matches("a[href]") && events.has("click")) offers.push({ element: index, kind: "scriptedLink" });
    if (openedChoosers.has(element)) offer(element, "upload", { accept: openedChoosers.get(element) });
    if (events.has("dblclick")) offer(element, "doubleTap");
    // A button that draws a ripple listens for every way in which a press can end.
    const drawsRipple = events.has("mouseleave") && events.has("touchend");
    if (events.has("contextmenu") && !drawsRipple) offer(element, "rightTap");
    if (events.has("mouseenter") || events.has("mouseover") || events.has("pointerenter")) {
      const hasMenu = element.hasAttribute("aria-haspopup") || hidesControl(element.lastElementChild ?? element, indexes);
      offer(element, hasMenu ? "hoverMenu" : "hover");
    }
    if (isDraggable) draggables.push(element);
    if (events.has("drop") && !element.querySelector("input[type=file]")) zones.push(element);
  }
  for (const dragged of draggables.slice(0, MAX_OFFERS_OF_A_KIND)) {
    const target = dropTarget(dragged, draggables, zones);
    const to = target && aimedPart(target, indexes);
    if (to !== undefined) offer(dragged, "drag", { to });
  }
  return offers;
};
