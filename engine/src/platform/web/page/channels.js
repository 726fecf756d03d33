// In an offline replay: WebSocket and EventSource, fed by retap from the log.

/**
 * @typedef {object} Delivery
 * @property {"open" | "text" | "binary" | "close" | "error"} type
 * @property {string} data The subprotocol, the text, or the bytes in Base64.
 */

/** @type {ReplayedChannel[]} */
const channels = [];

api.deliver = (/** @type {number} */ id, /** @type {Delivery[]} */ batch) => {
  // One task for each message, as from a real socket.
  for (const delivery of batch) later(() => channels[id].receive(delivery));
  return api.drain();
};

class ReplayedChannel extends EventTarget {
  readyState = 0;

  /**
   * @param {string} url
   * @param {string} resource
   */
  constructor(url, resource) {
    super();
    this.url = url;
    const id = channels.push(this) - 1;
    /** @type {(event: string, text?: string) => void} */
    this.report = (event, text) => tell({ what: "channel", event, id, url, resource, text });
    this.report("opened");
  }

  /** @param {Delivery} delivery */
  receive(delivery) {
    this.emit(new Event(delivery.type));
  }

  /** @param {Event} event */
  emit(event) {
    const handler = ["open", "message", "error", "close"].includes(event.type) && Reflect.get(Object(this), `on${event.type}`);
    if (handler) this.addEventListener(event.type, handler, { once: true });
    this.dispatchEvent(event);
  }
}

class ReplayedWebSocket extends ReplayedChannel {
  binaryType = "blob";
  bufferedAmount = 0;
  extensions = "";
  protocol = "";

  /** @param {string | URL} url */
  constructor(url) {
    super(new URL(url, location.href).href.replace(/^http/, "ws"), "websocket");
  }

  /** @param {unknown} message */
  send(message) {
    if (this.readyState === 0) throw new DOMException("Still in CONNECTING state.", "InvalidStateError");
    if (this.readyState === 1 && !holdsBackMessage(this.url, message)) this.report("sent", typeof message === "string" ? message : undefined);
  }

  close(code = 1000, reason = "") {
    if (this.readyState >= 2) return;
    this.readyState = 2;
    later(() => this.closed(code, reason));
  }

  /**
   * @param {number} code
   * @param {string} reason
   */
  closed(code, reason) {
    this.readyState = 3;
    this.emit(new CloseEvent("close", { code, reason, wasClean: code !== 1006 }));
  }

  /** @param {Delivery} delivery */
  receive({ type, data }) {
    if (this.readyState >= 2) return;
    if (type === "open") Object.assign(this, { readyState: 1, protocol: data });
    if (type === "open" || type === "error") this.emit(new Event(type));
    if (type === "close" || type === "error") this.closed(type === "close" ? 1000 : 1006, "");
    if (type !== "text" && type !== "binary") return;
    const bytes = type === "binary" && Uint8Array.from(atob(data), (character) => character.charCodeAt(0));
    const payload = !bytes ? data : this.binaryType === "blob" ? new Blob([bytes]) : bytes.buffer;
    this.emit(new MessageEvent("message", { data: payload, origin: new URL(this.url).origin }));
  }
}

class ReplayedEventSource extends ReplayedChannel {
  /**
   * @param {string | URL} url
   * @param {EventSourceInit} [options]
   */
  constructor(url, options) {
    super(new URL(url, location.href).href, "eventsource");
    this.withCredentials = Boolean(options?.withCredentials);
  }

  close() {
    this.readyState = 2;
  }

  /** @param {Delivery} delivery */
  receive({ type, data }) {
    if (this.readyState === 2) return;
    if (type === "text") {
      const [name, lastEventId, ...lines] = data.split("\n").slice(0, -1).map((line) => line.slice(line.indexOf(": ") + 2));
      this.emit(new MessageEvent(name || "message", { data: lines.join("\n"), lastEventId, origin: new URL(this.url).origin }));
      return;
    }
    this.readyState = type === "open" ? 1 : 0;
    this.emit(new Event(type === "open" ? "open" : "error"));
    // A stream that ends connects again.
    if (this.readyState === 0) this.report("reopened");
  }
}

for (const [name, replacement, states] of /** @type {const} */ ([
  ["WebSocket", ReplayedWebSocket, { CONNECTING: 0, OPEN: 1, CLOSING: 2, CLOSED: 3 }],
  ["EventSource", ReplayedEventSource, { CONNECTING: 0, OPEN: 1, CLOSED: 2 }],
])) {
  Object.assign(replacement.prototype, states, { onopen: null, onmessage: null, onerror: null, onclose: null });
  Reflect.set(globalThis, name, Object.assign(replacement, states));
}
