// In an offline replay: WebSocket and EventSource, fed by retap from the log.

/**
 * @typedef {object} Delivery
 * @property {"open" | "text" | "binary" | "close" | "error"} type
 * @property {string} data The subprotocol, the text, or the bytes in Base64.
 */

/** The values of `readyState`. */
const SOCKET_STATES = { CONNECTING: 0, OPEN: 1, CLOSING: 2, CLOSED: 3 };
const EVENT_SOURCE_STATES = { CONNECTING: 0, OPEN: 1, CLOSED: 2 };
const NORMAL_CLOSURE = 1000;
const ABNORMAL_CLOSURE = 1006;

/** @type {ReplayedChannel[]} */
const channels = [];

api.deliver = (/** @type {number} */ id, /** @type {Delivery[]} */ batch) => {
  // One task for each message, as from a real socket.
  for (const delivery of batch) queueTask(() => channels[id].receive(delivery));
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
    const id = channels.length;
    channels.push(this);
    /** @type {(event: string, text?: string) => void} */
    this.report = (event, text) => sendReport({ what: "channel", event, id, url, resource, text });
    this.report("opened");
  }

  /** @param {Delivery} delivery */
  receive(delivery) {
    this.emit(new Event(delivery.type));
  }

  /** @param {Event} event */
  emit(event) {
    const hasHandlerProperty = ["open", "message", "error", "close"].includes(event.type);
    const handler = hasHandlerProperty ? Reflect.get(Object(this), `on${event.type}`) : undefined;
    if (handler) this.addEventListener(event.type, handler, { once: true });
    this.dispatchEvent(event);
  }
}

/**
 * @param {string} base64
 * @param {string} binaryType
 */
function decodeBinaryMessage(base64, binaryType) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  return binaryType === "blob" ? new Blob([bytes]) : bytes.buffer;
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
    if (this.readyState === SOCKET_STATES.CONNECTING) {
      throw new DOMException("Still in CONNECTING state.", "InvalidStateError");
    }
    if (this.readyState !== SOCKET_STATES.OPEN || holdsBackMessage(this.url, message)) return;
    this.report("sent", typeof message === "string" ? message : undefined);
  }

  close(code = NORMAL_CLOSURE, reason = "") {
    if (this.readyState >= SOCKET_STATES.CLOSING) return;
    this.readyState = SOCKET_STATES.CLOSING;
    queueTask(() => this.closed(code, reason));
  }

  /**
   * @param {number} code
   * @param {string} reason
   */
  closed(code, reason) {
    this.readyState = SOCKET_STATES.CLOSED;
    this.emit(new CloseEvent("close", { code, reason, wasClean: code !== ABNORMAL_CLOSURE }));
  }

  /** @param {Delivery} delivery */
  receive({ type, data }) {
    if (this.readyState >= SOCKET_STATES.CLOSING) return;
    switch (type) {
      case "open":
        this.readyState = SOCKET_STATES.OPEN;
        this.protocol = data;
        this.emit(new Event("open"));
        break;
      case "error":
        this.emit(new Event("error"));
        this.closed(ABNORMAL_CLOSURE, "");
        break;
      case "close":
        this.closed(NORMAL_CLOSURE, "");
        break;
      case "text":
      case "binary": {
        const payload = type === "text" ? data : decodeBinaryMessage(data, this.binaryType);
        this.emit(new MessageEvent("message", { data: payload, origin: new URL(this.url).origin }));
        break;
      }
    }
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
    this.readyState = EVENT_SOURCE_STATES.CLOSED;
  }

  /** @param {Delivery} delivery */
  receive({ type, data }) {
    if (this.readyState === EVENT_SOURCE_STATES.CLOSED) return;
    if (type === "text") {
      const fields = data.split("\n").slice(0, -1);
      const [name, lastEventId, ...lines] = fields.map((field) => field.slice(field.indexOf(": ") + 2));
      const origin = new URL(this.url).origin;
      this.emit(new MessageEvent(name || "message", { data: lines.join("\n"), lastEventId, origin }));
      return;
    }
    this.readyState = type === "open" ? EVENT_SOURCE_STATES.OPEN : EVENT_SOURCE_STATES.CONNECTING;
    this.emit(new Event(type === "open" ? "open" : "error"));
    // A stream that ends connects again, unless a listener has just closed it.
    if (this.readyState === EVENT_SOURCE_STATES.CONNECTING) this.report("reopened");
  }
}

/**
 * @param {string} name
 * @param {Function} replacement
 * @param {Record<string, number>} states
 */
function replaceChannelClass(name, replacement, states) {
  Object.assign(replacement.prototype, states, { onopen: null, onmessage: null, onerror: null, onclose: null });
  Object.assign(replacement, states);
  Reflect.set(globalThis, name, replacement);
}

replaceChannelClass("WebSocket", ReplayedWebSocket, SOCKET_STATES);
replaceChannelClass("EventSource", ReplayedEventSource, EVENT_SOURCE_STATES);
