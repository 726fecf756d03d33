// What every realm gets, page or worker: the entry point for retap, and helpers for patching.

/** @type {Record<string, Function>} */
const api = Object.create(null);
Object.defineProperty(globalThis, Symbol.for("retap"), { value: api, configurable: true });

// Taken before any of the app's scripts can replace them.
const native = {
  setTimeout: globalThis.setTimeout.bind(globalThis),
  clearTimeout: globalThis.clearTimeout.bind(globalThis),
  now: performance.now.bind(performance),
  date: Date.now,
  stringify: JSON.stringify,
  apply: Reflect.apply,
  source: Function.prototype.toString,
  listen: EventTarget.prototype.addEventListener,
};

const binding = Reflect.get(globalThis, "__retapTell");
// A page has no use for it, and some count the globals that they did not make.
if (binding) Object.defineProperty(globalThis, "__retapTell", { enumerable: false });

/** Tells retap something at once, in order with the browser's own events. @param {object} report */
function tell(report) {
  (binding ?? Reflect.get(globalThis, "__retapTell"))?.(native.stringify(report));
}

/** The 32-bit FNV-1a hash. @param {string} text */
function hashOf(text) {
  let hash = 0x811c9dc5;
  for (let position = 0; position < text.length; position++) hash = Math.imul(hash ^ text.charCodeAt(position), 0x01000193);
  return hash >>> 0;
}

/** A popup's window outlives its first, blank document, and `document.open` erases a window's listeners. */
const documents = { root: globalThis.document?.documentElement, setUps: /** @type {Array<() => void>} */ ([]) };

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

/** Answers in JSON text, which crosses to retap much faster than an object does. */
api.call = async (/** @type {string} */ name, /** @type {unknown[]} */ args) => {
  if (documents.root !== globalThis.document?.documentElement) {
    documents.root = document.documentElement;
    for (const setUp of documents.setUps) setUp();
  }
  const answer = await native.apply(api[name], null, args);
  // Some libraries give arrays a `toJSON` that turns them into strings.
  const spoilsArrays = "toJSON" in Array.prototype;
  return native.stringify(answer ?? null, spoilsArrays ? keepArrays : undefined);
};

/**
 * @this {Record<string, unknown>}
 * @param {string} key
 */
function keepArrays(key) {
  return this[key];
}

/** @type {Array<(epoch: number) => void>} */
const onInput = [];

/** Called before each input. */
api.begin = (/** @type {number} */ epoch) => {
  for (const listener of onInput) listener(epoch);
};

/**
 * Routes calls of a method through `replacement`. A proxy keeps its name, length and native look.
 * @param {any} owner
 * @param {string} name
 * @param {(original: Function, self: any, args: any[]) => any} replacement
 */
function intercept(owner, name, replacement) {
  if (typeof owner?.[name] === "function") owner[name] = new Proxy(owner[name], { apply: replacement });
}
