// Reports which of the app's handlers a tap reaches, so that the explorer can tell code that has not run.
//
// V8's own coverage also holds whatever timers and frames run meanwhile. That depends on the machine's speed, and one
// seed would not give the same steps.

const REACT_TAP_HANDLER = /^on(?:Click|DoubleClick|ContextMenu|Change|(?:Mouse|Pointer)(?:Down|Up))/;

/** @type {WeakMap<Function, number>} */
const handlerHashes = new WeakMap();

/** Closures of one function are the same code. @param {Function} handler */
function hashOfHandler(handler) {
  const hash = handlerHashes.get(handler) ?? hashOf(native.apply(native.source, handler, []));
  handlerHashes.set(handler, hash);
  return hash;
}

/**
 * The handlers that jQuery calls on behalf of `holder` when `target` is clicked.
 * @param {EventTarget} holder
 * @param {Element} target
 */
function jQueryHandlersFor(holder, target) {
  const isMeant = (/** @type {JQueryHandler} */ { selector }) => {
    if (!selector) return holder !== document;
    return isValidSelector(selector) && target.closest(selector) !== null;
  };
  return jQueryClickHandlersOf(holder).filter(isMeant).map(({ handler }) => handler);
}

/** @param {Element} element */
function ownHandlersOf(element) {
  // Vue registers one function, and keeps the app's in its `value`.
  const listeners = [...(activationListeners.get(element) ?? [])];
  const unwrapped = listeners.map((/** @type {any} */ listener) => listener?.value ?? listener?.handleEvent ?? listener);
  const properties = ACTIVATING_EVENTS.map((type) => Reflect.get(element, `on${type}`));
  const ofReact = (reactProperties(element) ?? []).filter(([name]) => REACT_TAP_HANDLER.test(name));
  return [...unwrapped, ...properties, ...ofReact.map(([, handler]) => handler)];
}

listenPassively("pointerdown", (event) => {
  if (!event.isTrusted || config.playback) return;
  /** @type {EventTarget[]} */
  const path = native.apply(nativeComposedPath, event, []);
  const elements = path.filter((node) => node instanceof Element);
  if (elements.length === 0) return;
  // Listeners on the whole page hear every tap, and come and go with tooltips and messages.
  const inner = elements.filter((element) => element !== document.body && element !== document.documentElement);
  const delegated = [...elements, document].flatMap((holder) => jQueryHandlersFor(holder, elements[0]));
  const handlers = [...inner.flatMap(ownHandlersOf), ...delegated];
  const hashes = handlers.filter((handler) => typeof handler === "function").map(hashOfHandler);
  if (hashes.length > 0) sendReport({ what: "handlers", hashes });
});
