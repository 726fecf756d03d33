// What every realm gets, page or worker: the entry point for retap, and helpers for patching.

/** @type {Record<string, Function>} */
const api = Object.create(null);
Object.defineProperty(globalThis, Symbol.for("retap"), { value: api, configurable: true });

// Taken before any of the app's scripts can replace them.
const native = {
  setTimeout: globalThis.setTimeout.bind(globalThis),
  clearTimeout: globalThis.clearTimeout.bind(globalThis),
  queueMicrotask: globalThis.queueMicrotask.bind(globalThis),
  now: performance.now.bind(performance),
  date: Date.now,
  stringify: JSON.stringify,
  apply: Reflect.apply,
  source: Function.prototype.toString,
  listen: EventTarget.prototype.addEventListener,
};

const binding = Reflect.get(globalThis, "__retapReport");
// Hidden from enumeration, because some pages count the globals that they did not define.
if (binding) Object.defineProperty(globalThis, "__retapReport", { enumerable: false });

/** Sends a report to retap at once, in order with the browser's own events. @param {object} report */
function sendReport(report) {
  const send = binding ?? Reflect.get(globalThis, "__retapReport");
  send?.(native.stringify(report));
}

/** The 32-bit FNV-1a hash. @param {string} text */
function hashOf(text) {
  let hash = 0x811c9dc5;
  for (let position = 0; position < text.length; position++) {
    hash = Math.imul(hash ^ text.charCodeAt(position), 0x01000193);
  }
  return hash >>> 0;
}

/** A popup's window outlives its first, blank document, and `document.open` erases a window's listeners. */
const documents = {
  root: globalThis.document?.documentElement,
  /** @type {Array<() => void>} */
  setUps: [],
};

/** Runs now, and again for each later document of this window. @param {() => void} setUp */
function forEachDocument(setUp) {
  documents.setUps.push(setUp);
  setUp();
}

/**
 * @param {string} type
 * @param {(event: any) => void} listener
 * @param {AddEventListenerOptions} [options]
 */
function listenOnWindow(type, listener, options) {
  forEachDocument(() => native.apply(native.listen, globalThis, [type, listener, options]));
}

/** Calls a function of `api`. The result is JSON text, which reaches retap much faster than an object does. */
api.call = async (/** @type {string} */ name, /** @type {unknown[]} */ args) => {
  if (documents.root !== globalThis.document?.documentElement) {
    documents.root = document.documentElement;
    for (const setUp of documents.setUps) setUp();
  }
  const answer = await native.apply(api[name], null, args);
  // Some libraries give arrays a `toJSON` that turns them into strings.
  const arraysHaveToJson = "toJSON" in Array.prototype;
  return native.stringify(answer ?? null, arraysHaveToJson ? ignoreToJson : undefined);
};

/**
 * A replacer for `JSON.stringify` that returns each value as it was before its `toJSON` ran.
 * @this {Record<string, unknown>}
 * @param {string} key
 */
function ignoreToJson(key) {
  return this[key];
}

/** @type {Array<(epoch: number) => void>} */
const onInput = [];

/** Called before each input. */
api.begin = (/** @type {number} */ epoch) => {
  for (const listener of onInput) listener(epoch);
};

/**
 * Routes calls of a method through `replacement`. A proxy keeps the method's name and length, and prints as native code.
 * @param {any} owner
 * @param {string} name
 * @param {(original: Function, self: any, args: any[]) => any} replacement
 */
function intercept(owner, name, replacement) {
  if (typeof owner?.[name] !== "function") return;
  owner[name] = new Proxy(owner[name], { apply: replacement });
}
