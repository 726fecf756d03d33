// Finds out whether a script listens on an element, by itself or through a handler further up.

const MAX_READ_HANDLER = 1500;
const ACTIVATING_EVENTS = [...TAP_EVENTS, "dblclick", "touchstart", "touchend", "contextmenu"];
/** Events other than activation that show that an element has behaviour of its own. */
const SECONDARY_EVENTS = ["mouseenter", "mouseover", "pointerenter", "pointerover", "focus", "keydown", "dragstart", "command"];
/** Attributes by which a framework or the browser handles a control. */
const FRAMEWORK_ATTRIBUTE = /^(?:hx-|data-(?:hx|action|toggle|bs-toggle|dismiss|bs-dismiss)|x-on|@|wire:|phx-|on:|jsaction|popovertarget|commandfor|interestfor)/;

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

/** @typedef {{selector?: string, handler: Function}} JQueryHandler */

/**
 * @param {EventTarget} holder
 * @returns {JQueryHandler[]}
 */
function jQueryClickHandlersOf(holder) {
  const key = Object.keys(holder).find((name) => /^jQuery\d+$/.test(name) && Reflect.get(holder, name)?.events);
  const handlers = key ? Reflect.get(holder, key).events.click : [];
  return Array.from(handlers ?? []);
}

/** The selectors by which jQuery hands an ancestor's clicks on to its descendants. @param {EventTarget} holder */
function jQuerySelectorsOf(holder) {
  return jQueryClickHandlersOf(holder).map(({ selector }) => selector ?? "");
}

/** The selectors of the elements for which a holder's listeners say that they are. */
const delegatedSelectors = memoizePerSnapshot((/** @type {EventTarget} */ holder) => {
  const picked = [...(activationListeners.get(holder) ?? [])].flatMap(selectorsPickedBy);
  // A handler for all links is a router or a counter, and does not change where one of them leads.
  const isSpecific = (/** @type {string} */ selector) => isValidSelector(selector) && !/^a(?:\[href\])?$/.test(selector);
  return [...picked, ...jQuerySelectorsOf(holder)].filter(isSpecific);
});

/**
 * Whether a script takes part in a tap on this very link, and so may send it elsewhere than its address says.
 * @param {Element} link
 */
function isScriptedLink(link) {
  if (hasListener(link, TAP_EVENTS) || hasReactHandler(link)) return true;
  const names = link.getAttributeNames();
  if (names.some((name) => FRAMEWORK_ATTRIBUTE.test(name) || /^data-(?:turbo-)?method$/.test(name))) return true;
  /** @type {EventTarget[]} */
  const holders = [document];
  for (let above = link.parentElement; above; above = above.parentElement) holders.push(above);
  if (holders.flatMap(delegatedSelectors).some((selector) => link.matches(selector))) return true;
  // A handler further up cannot be read, but it needs a mark to pick its links by.
  const isMarked = link.matches("[role=button], [class*=js-]") || names.some((name) => /^data-(?!test)/.test(name));
  return isMarked && wiringOf(link) === "delegated";
}
