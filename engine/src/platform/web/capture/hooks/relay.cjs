// Gives retap a DevTools session of its own on a browser's pipe, which the client neither sees nor depends on.
"use strict";

const { headOf, sessionOf } = require("./frames.cjs");
const { link } = require("./link.cjs");
const { Popups } = require("./popups.cjs");

/** retap's commands are numbered from here, so that no reply can be taken for one to the client. */
const FIRST_RETAP_ID = 1_000_000_000;
/** The id of the relay's own commands. */
const RELAY_ID = FIRST_RETAP_ID;

/** The commands with which retap drives its own browsers. Here they would change the test, so they are not sent. */
const DRIVING_COMMAND =
  /^(Emulation|Fetch|Input|Security)\.|^Page\.(bringToFront|handleJavaScriptDialog|navigate|setInterceptFileChooserDialog|stopLoading)|^Target\.closeTarget|^Network\.set/;

class Relay {
  /** retap's session with the browser as a whole. @type {string | undefined} */
  #root;
  /** Whether each of retap's sessions was attached to a target that waits for it. @type {Map<string, boolean>} */
  #sessions = new Map();
  /** What retap sent before its session was there. @type {Buffer[]} */
  #early = [];
  popups = new Popups((attached) => this.#dismiss(attached));
  #write;

  /** @param {(message: Buffer | string) => void} write Sends a message to the browser. */
  constructor(write) {
    this.#write = write;
    this.number = link().addBrowser(this);
    write(JSON.stringify({ id: RELAY_ID, method: "Target.attachToBrowserTarget" }));
  }

  /** @param {Buffer} command */
  fromRetap(command) {
    if (!this.#root) {
      this.#early.push(command);
      return;
    }
    const found = /^\{"id":(\d+),"method":"([\w.]+)"/.exec(headOf(command));
    if (!found) return;
    const [, id, method] = found;
    const session = sessionOf(command)?.id;
    // A target that does not wait for retap may wait for the client, and this command would let it run too soon.
    const resumesTooSoon = method === "Runtime.runIfWaitingForDebugger" && !this.#sessions.get(session ?? "");
    if (DRIVING_COMMAND.test(method) || resumesTooSoon) {
      link().forward(this.number, `{"id":${id},"result":{}}`);
      return;
    }
    if (method === "Target.attachToTarget" && this.#handOver(id, command)) return;
    const fields = command.subarray(command.indexOf(","), -1);
    const end = session ? "}" : `,"sessionId":"${this.#root}"}`;
    this.#write(Buffer.concat([Buffer.from(`{"id":${FIRST_RETAP_ID + Number(id)}`), fields, Buffer.from(end)]));
  }

  /** Passes a message of the browser on to retap if it is for retap, and says whether it is. @param {Buffer} message */
  takes(message) {
    const head = headOf(message);
    const session = sessionOf(message);
    const body = session && session.id === this.#root ? [message.subarray(0, session.start), "}"] : [message];
    const reply = /^\{"id":(1\d{9})(?=,)/.exec(head);
    if (reply) {
      const id = Number(reply[1]) - FIRST_RETAP_ID;
      body[0] = /** @type {Buffer} */ (body[0]).subarray(reply[0].length);
      if (id > 0) link().forward(this.number, `{"id":${id}`, ...body);
      return true;
    }
    const isRetaps = session !== undefined && this.#sessions.has(session.id);
    if (head.startsWith('{"method":"Target.')) {
      const { method, params } = JSON.parse(message.toString());
      const isAttached = method === "Target.attachedToTarget";
      if (isAttached && !this.#root && params.targetInfo.type === "browser") return this.#begin(params.sessionId);
      if (isAttached && isRetaps) this.#sessions.set(params.sessionId, params.waitingForDebugger);
      const isNewTab = isAttached && session?.id === this.#root && params.targetInfo.type === "page";
      if (isRetaps && isNewTab && this.popups.takes(params)) return true;
      if (!isRetaps && this.#sessions.has(params.sessionId)) return true;
    }
    if (isRetaps) link().forward(this.number, ...body);
    return isRetaps;
  }

  /** Tells retap's tabs that the client answers this request itself. @param {string} requestId */
  noteStub(requestId) {
    link().forward(this.number, JSON.stringify({ method: "Retap.requestStubbed", params: { requestId } }));
  }

  /** Ends retap's session, and with it all that could wait for retap. */
  retapHasGone() {
    if (!this.#root) return;
    this.#write(JSON.stringify({ id: RELAY_ID, method: "Target.detachFromTarget", params: { sessionId: this.#root } }));
  }

  browserHasGone() {
    link().tell({ what: "browserExited", browser: this.number });
  }

  /**
   * Answers retap's command to attach with the session that waits in that tab. Says whether there is one.
   * @param {string} id
   * @param {Buffer} command
   */
  #handOver(id, command) {
    const attached = this.popups.claim(JSON.parse(command.toString()).params.targetId);
    if (!attached) return false;
    link().forward(this.number, JSON.stringify({ method: "Target.attachedToTarget", params: attached }));
    link().forward(this.number, JSON.stringify({ id: Number(id), result: { sessionId: attached.sessionId } }));
    return true;
  }

  /** @param {import("./popups.cjs").Attached} attached */
  #dismiss({ sessionId, waitingForDebugger }) {
    if (waitingForDebugger) this.#write(JSON.stringify({ id: RELAY_ID, method: "Runtime.runIfWaitingForDebugger", sessionId }));
    this.#write(JSON.stringify({ id: RELAY_ID, method: "Target.detachFromTarget", params: { sessionId }, sessionId: this.#root }));
  }

  /** @param {string} session */
  #begin(session) {
    this.#root = session;
    this.#sessions.set(session, false);
    for (const command of this.#early.splice(0)) this.fromRetap(command);
    return true;
  }
}

exports.Relay = Relay;
