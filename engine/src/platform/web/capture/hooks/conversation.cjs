// Follows what a client says to its browser, and holds back each input until retap has read the screen before it.
//
// No message is changed, dropped or put out of order, except that an answer which a page waits for is never held.
"use strict";

const { setTimeout, clearTimeout } = require("node:timers");
const { describeHandles } = require("./elements.cjs");
const { headOf, sessionOf } = require("./frames.cjs");
const { link } = require("./link.cjs");
const playwright = require("./playwright.cjs");
const puppeteer = require("./puppeteer.cjs");

/** The hook's own commands are numbered from here, above the client's and retap's. */
const FIRST_HOOK_ID = 2_000_000_000;
/** A page that does not answer the hook in this time is busy, or shows a dialog. */
const PAGE_TIMEOUT_MS = 2000;

/** A page stands still until it has these, so retap could not read it. */
const ANSWER = /^Fetch\.|^Page\.handleJavaScriptDialog$/;
const INPUT = /^Input\.|^Page\.(navigate|reload|navigateToHistoryEntry)$/;
const SETTING = /^Emulation\.set(DeviceMetrics|UserAgent|Timezone|Locale|Geolocation)Override$|^Emulation\.set(EmulatedMedia|TouchEmulationEnabled)$|^Page\.setFontFamilies$|^Network\.(setUserAgentOverride|emulateNetworkConditions|overrideNetworkState)$/;
const OTHER_NOTED = new Set([
  "Browser.close",
  "DOM.setFileInputFiles",
  "Network.setCookies",
  "Page.addScriptToEvaluateOnNewDocument",
  "Page.captureScreenshot",
  "Page.close",
  "Runtime.callFunctionOn",
  "Runtime.evaluate",
  "Storage.setCookies",
  "Target.closeTarget",
  "Target.disposeBrowserContext",
]);

/**
 * @typedef {{id: number, method: string, params: any, sessionId?: string}} Command
 * @typedef {{target: string, context: string, isInUse: boolean, callsOut: boolean}} Tab
 * @typedef {((place: import("./elements.cjs").Place) => object | undefined) & TranslationHints} Translation Gives
 *   the notice for a command that runs in a page, once it is known where its handles point.
 * @typedef {object} TranslationHints
 * @property {RegExp} [actsBy] For a script that looks for its element itself: the start of the call that it gives it to.
 * @property {import("./elements.cjs").Place} [place] Where the command runs, if the page need not be asked.
 */

class Conversation {
  /** The tab that each of the client's sessions belongs to, also those of its frames. @type {Map<string, Tab>} */
  #tabs = new Map();
  /** The sessions of frames in other processes. @type {Set<string>} */
  #frameSessions = new Set();
  /** The id in the Network domain of each request that the client has paused. @type {Map<string, string>} */
  #paused = new Map();
  /** What to do with the reply to each of the hook's commands. @type {Map<number, (reply: any) => void>} */
  #callers = new Map();
  /** The tab of each of the client's scripts that is running, by its command's id. @type {Map<number, Tab>} */
  #scripts = new Map();
  #nextId = FIRST_HOOK_ID;
  #queue = Promise.resolve();
  #queued = 0;
  #relay;
  #write;

  /**
   * @param {import("./relay.cjs").Relay} relay
   * @param {(message: Buffer | string) => void} write Sends a message to the browser.
   */
  constructor(relay, write) {
    this.#relay = relay;
    this.#write = write;
  }

  /** @param {Buffer} message */
  fromClient(message) {
    const method = /"method":"([\w.]+)"/.exec(headOf(message))?.[1] ?? "";
    let work;
    try {
      if (link().isOpen) work = this.#workBefore(method, message);
    } catch (error) {
      this.#reportFault(error);
    }
    if (ANSWER.test(method) || (!work && this.#queued === 0)) this.#write(message);
    else this.#enqueue(work, message);
  }

  /** Notes a message of the browser, and says whether it is for the hook and not the client. @param {Buffer} message */
  takes(message) {
    const found = /^\{"(?:id":(\d+)|method":"([\w.]+))/.exec(headOf(message));
    const id = Number(found?.[1]);
    try {
      if (found?.[2]) this.#noteEvent(found[2], message);
      this.#callers.get(id)?.(JSON.parse(message.toString()));
      if (this.#scripts.has(id)) this.#endScript(id, JSON.parse(message.toString()));
    } catch (error) {
      this.#reportFault(error);
    }
    return id >= FIRST_HOOK_ID;
  }

  /**
   * Sends the message once the work is done, and once all earlier ones have been sent.
   * @param {(() => Promise<unknown> | void) | undefined} work
   * @param {Buffer} [message]
   */
  #enqueue(work, message) {
    this.#queued++;
    const send = () => {
      this.#queued--;
      if (message) this.#write(message);
    };
    this.#queue = this.#queue.then(work).catch((error) => this.#reportFault(error)).then(send).catch(() => {});
  }

  /** @param {unknown} error */
  #reportFault(error) {
    link().tell({ what: "unrepeatable", reason: `retap could not follow the client: ${error}` });
  }

  /**
   * @param {string} method
   * @param {Buffer} message
   */
  #noteEvent(method, message) {
    const parent = this.#tabs.get(sessionOf(message)?.id ?? "");
    const params = () => JSON.parse(message.toString()).params;
    if (method === "Target.attachedToTarget") {
      this.#addSession(params(), parent);
    } else if (method === "Target.detachedFromTarget") {
      this.#tabs.delete(params().sessionId);
    } else if (method === "Fetch.requestPaused") {
      const { requestId, networkId } = params();
      if (networkId) this.#paused.set(requestId, networkId);
    } else if (method === "Runtime.bindingCalled" && parent && !parent.callsOut && !params().name.includes("__aria")) {
      parent.callsOut = true;
      link().tell({ what: "unrepeatable", reason: "the page called a function of the test's own process" });
    }
  }

  /**
   * @param {import("./popups.cjs").Attached} attached
   * @param {Tab | undefined} parent
   */
  #addSession({ sessionId, targetInfo, waitingForDebugger }, parent) {
    if (targetInfo.type === "iframe" && parent) {
      this.#tabs.set(sessionId, parent);
      this.#frameSessions.add(sessionId);
    }
    if (targetInfo.type !== "page" || targetInfo.subtype || playwright.isOpeningOwnTab()) return;
    const known = [...this.#tabs.values()].find((tab) => tab.target === targetInfo.targetId);
    const tab = known ?? { target: targetInfo.targetId, context: targetInfo.browserContextId, isInUse: false, callsOut: false };
    this.#tabs.set(sessionId, tab);
    if (known) return;
    // retap attaches before the client sets the tab up, so that its script runs before the client's.
    const notice = { what: "tabOpened", context: tab.context, isPopup: Boolean(targetInfo.openerId) };
    this.#enqueue(async () => {
      const { popups } = this.#relay;
      if (notice.isPopup && waitingForDebugger && link().isOpen) await popups.arrival(tab.target);
      await this.#ask(tab, notice);
      popups.release(tab.target);
    });
  }

  /**
   * @param {Tab | undefined} tab
   * @param {object} notice
   */
  #ask(tab, notice) {
    return link().ask({ ...notice, browser: this.#relay.number, tab: tab?.target });
  }

  /**
   * What must be done before a command of the client is sent, if anything.
   * @param {string} method
   * @param {Buffer} message
   * @returns {(() => Promise<unknown> | void) | undefined}
   */
  #workBefore(method, message) {
    if (method.startsWith("Fetch.")) return void this.#noteAnswer(method, message);
    if (!INPUT.test(method) && !SETTING.test(method) && !OTHER_NOTED.has(method)) return undefined;
    /** @type {Command} */
    const command = JSON.parse(message.toString());
    const params = command.params ?? {};
    const tab = this.#tabs.get(command.sessionId ?? "");
    const call = playwright.currentAction();
    const browser = this.#relay.number;
    if (method === "Browser.close") return () => this.#ask(undefined, { what: "browserClosing" });
    if (method === "Target.disposeBrowserContext") {
      return () => this.#ask(undefined, { what: "contextClosing", context: params.browserContextId });
    }
    if (method === "Target.closeTarget" || method === "Page.close") {
      return () => link().ask({ what: "tabClosing", browser, tab: params.targetId ?? tab?.target, call });
    }
    if (method.endsWith(".setCookies")) {
      return () => link().tell({ what: "cookiesSet", context: params.browserContextId ?? tab?.context, cookies: params.cookies });
    }
    if (!tab) return undefined;
    if (method.startsWith("Runtime.")) {
      return this.#workInPage(tab, command, playwright.translate(command) ?? puppeteer.translate(command), call);
    }
    if (method === "DOM.setFileInputFiles") {
      return this.#workInPage(tab, command, () => ({ what: "upload", files: params.files }), call);
    }
    if (method === "Page.captureScreenshot") return () => this.#ask(tab, { what: "screenshot" });
    if (this.#frameSessions.has(command.sessionId ?? "")) return undefined;
    if (method === "Page.addScriptToEvaluateOnNewDocument") {
      return params.worldName || !params.source ? undefined : () => this.#noteInitScript(tab, params.source, call);
    }
    // Playwright keeps the presses of a trial click from the page, so only the move before them counts.
    if (call?.isTrial && method.startsWith("Input.") && params.type !== "mouseMoved") return undefined;
    const notice = { what: "command", method, params, call };
    if (INPUT.test(method)) tab.isInUse = true;
    // The settings with which a tab starts are no inputs.
    return tab.isInUse ? () => this.#ask(tab, notice) : () => link().tell({ ...notice, tab: tab.target });
  }

  /**
   * @param {string} method
   * @param {Buffer} message
   */
  #noteAnswer(method, message) {
    const id = /"requestId":"([^"]+)"/.exec(message.toString("latin1", 0, 200))?.[1] ?? "";
    const networkId = this.#paused.get(id);
    this.#paused.delete(id);
    if (networkId && /fulfill|fail/.test(method)) this.#relay.noteStub(networkId);
  }

  /**
   * @param {Tab} tab
   * @param {string} source
   * @param {object | undefined} call
   */
  async #noteInitScript(tab, source, call) {
    const script = tab.isInUse ? playwright.clockScript(source) : undefined;
    if (script) await this.#ask(tab, { what: "script", source: script, call });
    link().tell({ what: "initScript", tab: tab.target, source });
  }

  /**
   * @param {Tab} tab
   * @param {Command} command
   * @param {Translation | undefined} translation
   * @param {object | undefined} call
   */
  #workInPage(tab, command, translation, call) {
    if (!translation) return undefined;
    tab.isInUse = true;
    return async () => {
      const callPage = this.#call.bind(this, command.sessionId);
      const place = translation.place ?? (await describeHandles(command, translation.actsBy, callPage));
      const notice = /** @type {{what: string} | undefined} */ (translation(place));
      if (!notice) return;
      if (notice.what === "script") this.#scripts.set(command.id, tab);
      await this.#ask(tab, { ...notice, call });
    };
  }

  /**
   * @param {number} id
   * @param {any} reply
   */
  #endScript(id, reply) {
    const hasFailed = Boolean(reply.error ?? reply.result?.exceptionDetails);
    link().tell({ what: "scriptEnded", tab: this.#scripts.get(id)?.target, hasFailed });
    this.#scripts.delete(id);
  }

  /**
   * Sends a command in a session of the client, where its handles are valid. Resolves to `undefined` if that fails.
   * @param {string | undefined} sessionId
   * @param {string} method
   * @param {object} params
   * @returns {Promise<any>}
   */
  #call(sessionId, method, params) {
    const id = this.#nextId++;
    return new Promise((resolve) => {
      const finish = (/** @type {any} */ reply) => {
        clearTimeout(timeout);
        this.#callers.delete(id);
        resolve(reply?.result);
      };
      const timeout = setTimeout(finish, PAGE_TIMEOUT_MS);
      this.#callers.set(id, finish);
      this.#write(JSON.stringify({ id, method, params, sessionId }));
    });
  }
}

exports.Conversation = Conversation;
