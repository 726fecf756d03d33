// In an offline replay: lets a page read a streamed response in its recorded pieces.
// The browser can only be given a body whole, so retap marks it with a header, and then says how much has arrived.

const STREAM_HEADER = "x-retap-stream";

/** @typedef {{type: "data", end: number} | {type: "close"} | {type: "error"}} StreamPiece */
/** @typedef {{pieces: StreamPiece[], read?: (piece: StreamPiece) => void}} ReplayedStream */

/** @type {Map<number, ReplayedStream>} */
const streams = new Map();

/** @param {number} id */
function streamOf(id) {
  const stream = streams.get(id) ?? { pieces: [] };
  streams.set(id, stream);
  return stream;
}

/** @param {ReplayedStream} stream */
function flushStream(stream) {
  const { read } = stream;
  if (!read) return;
  for (const piece of stream.pieces.splice(0)) queueTask(() => read(piece));
}

api.feedStream = (/** @type {number} */ id, /** @type {StreamPiece} */ piece) => {
  const stream = streamOf(id);
  stream.pieces.push(piece);
  flushStream(stream);
};

/**
 * @param {number} id
 * @param {(piece: StreamPiece) => void} read
 */
function readStream(id, read) {
  const stream = streamOf(id);
  stream.read = read;
  flushStream(stream);
}

/**
 * A response that was made by a script has no URL, so it is given the real one's.
 * @param {Response} made
 * @param {Response} real
 * @returns {Response}
 */
function withUrlOf(made, real) {
  const clone = () => withUrlOf(Response.prototype.clone.call(made), real);
  const { url, redirected, type } = real;
  return Object.defineProperties(made, {
    url: { value: url },
    redirected: { value: redirected },
    type: { value: type },
    clone: { value: clone },
  });
}

/**
 * @param {Response} response
 * @param {AbortSignal | undefined} signal
 */
async function inPieces(response, signal) {
  const id = Number(response.headers.get(STREAM_HEADER));
  const bytes = new Uint8Array(await response.arrayBuffer());
  let offset = 0;
  let isOpen = true;
  const body = new ReadableStream({
    type: "bytes",
    start(controller) {
      const fail = (/** @type {unknown} */ reason) => {
        if (isOpen) controller.error(reason);
        isOpen = false;
      };
      signal?.addEventListener("abort", () => fail(signal.reason));
      readStream(id, (piece) => {
        if (piece.type === "error") fail(new TypeError("network error"));
        if (!isOpen) return;
        const end = piece.type === "data" ? piece.end : bytes.length;
        if (end > offset) controller.enqueue(bytes.slice(offset, end));
        offset = end;
        if (piece.type !== "close") return;
        isOpen = false;
        controller.close();
        controller.byobRequest?.respond(0);
      });
    },
    cancel() {
      isOpen = false;
    },
  });
  const headers = new Headers(response.headers);
  headers.delete(STREAM_HEADER);
  const streamed = new Response(body, { status: response.status, statusText: response.statusText, headers });
  return withUrlOf(streamed, response);
}

intercept(globalThis, "fetch", (original, self, args) => {
  const fetching = native.apply(original, self, args);
  const signal = args[1]?.signal ?? args[0]?.signal;
  return fetching.then((/** @type {Response} */ response) => {
    const isStream = response.headers.has(STREAM_HEADER) && response.body;
    return isStream ? inPieces(response, signal) : response;
  });
});

const REQUEST_EVENTS = ["readystatechange", "progress", "load", "loadend"];
const SHOWN_PROPERTIES = ["readyState", "responseText", "response"];

/**
 * The requests that the page still sees as loading, each with the function that stops its replay.
 * @type {WeakMap<XMLHttpRequest, () => void>}
 */
const requestsInPieces = new WeakMap();
/** @type {WeakMap<XMLHttpRequest, string>} */
const synchronousUrls = new WeakMap();

/**
 * Presents a request that has loaded to the page as if it were still loading.
 * @param {XMLHttpRequest} request
 */
function replayInPieces(request) {
  const id = Number(request.getResponseHeader(STREAM_HEADER));
  const isText = request.responseType === "" || request.responseType === "text";
  const bytes = new TextEncoder().encode(isText ? request.responseText : "");
  const decoder = new TextDecoder();
  const shown = { readyState: 2, responseText: "", response: isText ? "" : null };
  let offset = 0;
  let isOpen = true;
  for (const name of SHOWN_PROPERTIES) {
    Object.defineProperty(request, name, { get: () => Reflect.get(shown, name), configurable: true });
  }
  const stop = () => {
    isOpen = false;
    for (const name of SHOWN_PROPERTIES) Reflect.deleteProperty(request, name);
    requestsInPieces.delete(request);
  };
  requestsInPieces.set(request, stop);
  const emit = (/** @type {string[]} */ ...types) => {
    for (const type of types) request.dispatchEvent(new ProgressEvent(type, { loaded: offset }));
  };
  readStream(id, (piece) => {
    if (!isOpen) return;
    if (piece.type !== "data") {
      stop();
      emit("readystatechange", piece.type === "close" ? "load" : "error", "loadend");
      return;
    }
    shown.readyState = 3;
    shown.responseText += decoder.decode(bytes.subarray(offset, piece.end), { stream: true });
    if (isText) shown.response = shown.responseText;
    offset = piece.end;
    emit("readystatechange", "progress");
  });
}

/** Hides the browser's own events from the page, once it has had the headers of a stream. @param {Event} event */
function suppressNativeEvent(event) {
  const request = /** @type {XMLHttpRequest} */ (event.target);
  const readyState = Reflect.get(XMLHttpRequest.prototype, "readyState", request);
  if (!event.isTrusted || readyState < 3 || !request.getAllResponseHeaders().includes(STREAM_HEADER)) return;
  event.stopImmediatePropagation();
  if (event.type === "loadend") replayInPieces(request);
}

if (globalThis.XMLHttpRequest) {
  const requestPrototype = XMLHttpRequest.prototype;
  // A request calls its listeners in the order they were added, so these must be the first.
  const ReplayedRequest = new Proxy(XMLHttpRequest, {
    construct(target, args, newTarget) {
      const request = Reflect.construct(target, args, newTarget);
      for (const type of REQUEST_EVENTS) native.apply(native.listen, request, [type, suppressNativeEvent]);
      return request;
    },
  });
  requestPrototype.constructor = ReplayedRequest;
  globalThis.XMLHttpRequest = ReplayedRequest;
  intercept(requestPrototype, "open", (original, self, args) => {
    const stop = requestsInPieces.get(self);
    stop?.();
    const result = native.apply(original, self, args);
    synchronousUrls.delete(self);
    const isSynchronous = args.length > 2 && !args[2];
    if (isSynchronous) {
      const url = URL.parse(args[1], globalThis.document?.baseURI ?? location.href);
      synchronousUrls.set(self, url?.href.split("#")[0] ?? "");
    }
    return result;
  });
  intercept(requestPrototype, "send", (original, self, args) => {
    if (synchronousUrls.has(self)) sendReport({ what: "blocked", url: synchronousUrls.get(self) });
    return native.apply(original, self, args);
  });
  intercept(requestPrototype, "abort", (original, self, args) => {
    const stop = requestsInPieces.get(self);
    if (stop) {
      stop();
      for (const type of ["readystatechange", "abort", "loadend"]) self.dispatchEvent(new ProgressEvent(type));
    }
    return native.apply(original, self, args);
  });
}
