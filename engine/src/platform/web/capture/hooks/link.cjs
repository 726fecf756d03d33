// This process's socket to retap. It carries notices about the tests, and retap's own DevTools traffic.
//
// A notice is JSON, as `notices.rs` describes it. A DevTools message has its browser's number and a space in front.
"use strict";

const net = require("node:net");
const path = require("node:path");
// A test framework may replace the global timers.
const { setTimeout, clearTimeout } = require("node:timers");
const { END, inOneWrite, splitMessages } = require("./frames.cjs");
const { loadedModules } = require("./modules.cjs");

/** If retap takes longer to let the client go on, this process goes on without retap for good. */
const MAX_HOLD_MS = 15_000;

/**
 * @typedef {object} Peer What takes retap's DevTools commands for one browser.
 * @property {(command: Buffer) => void} fromRetap
 * @property {() => void} retapHasGone
 */

class Link {
  isOpen = true;
  /** @type {Map<number, Peer>} */
  #browsers = new Map();
  /** @type {Map<number, () => void>} */
  #holds = new Map();
  #holdCount = 0;
  #socket = net.connect(process.env.RETAP_CAPTURE_SOCKET ?? "");

  constructor() {
    this.#socket.unref();
    this.#socket.on("data", splitMessages((message) => this.#receive(message)));
    // A "close" follows each error.
    this.#socket.on("error", () => {});
    this.#socket.on("close", () => this.#end());
    // Playwright for Python, Java or .NET runs this process as its driver, and the tests in the parent.
    const isDriver = process.argv[2] === "run-driver";
    const name = isDriver ? undefined : path.basename(process.argv[1] ?? "node");
    this.tell({ what: "hello", worker: isDriver ? process.ppid : process.pid, name });
    // The exit code of Playwright Test says nothing about a browser of its global setup.
    const isRunner = loadedModules(/\/playwright\/lib\/runner\//).length > 0;
    if (!isDriver && !isRunner) process.on("exit", (code) => this.tell({ what: "exited", code }));
  }

  /** Returns the browser's number. @param {Peer} peer */
  addBrowser(peer) {
    const number = this.#browsers.size + 1;
    this.#browsers.set(number, peer);
    return number;
  }

  /** @param {object} notice */
  tell(notice) {
    if (this.isOpen) this.#socket.write(`${JSON.stringify(notice)}\0`);
  }

  /**
   * Sends a notice, and resolves once retap has dealt with it.
   * @param {object} notice
   * @returns {Promise<void>}
   */
  ask(notice) {
    if (!this.isOpen) return Promise.resolve();
    const hold = ++this.#holdCount;
    this.tell({ ...notice, hold });
    return new Promise((resolve) => {
      const timeout = setTimeout(() => this.#giveUp(), MAX_HOLD_MS);
      this.#holds.set(hold, () => {
        clearTimeout(timeout);
        resolve();
      });
    });
  }

  /**
   * Gives retap a DevTools message, in parts.
   * @param {number} browser
   * @param {Array<Buffer | string>} parts
   */
  forward(browser, ...parts) {
    if (!this.isOpen) return;
    this.batch(() => {
      for (const part of [`${browser} `, ...parts, END]) this.#socket.write(part);
    });
  }

  /** Gives retap all that the work forwards at once. @param {() => void} work */
  batch(work) {
    inOneWrite(this.#socket, work);
  }

  /** Takes `release HOLD`, or a browser's number and a command. @param {Buffer} message */
  #receive(message) {
    const space = message.indexOf(" ");
    const word = message.toString("latin1", 0, space);
    const rest = message.subarray(space + 1);
    if (word !== "release") {
      this.#browsers.get(Number(word))?.fromRetap(rest);
      return;
    }
    const hold = Number(rest.toString());
    this.#holds.get(hold)?.();
    this.#holds.delete(hold);
  }

  #giveUp() {
    this.tell({ what: "gaveUp" });
    this.#socket.destroy();
  }

  #end() {
    this.isOpen = false;
    for (const peer of this.#browsers.values()) peer.retapHasGone();
    for (const release of this.#holds.values()) release();
    this.#holds.clear();
  }
}

/** @type {Link | undefined} */
let shared;

/** The process's one link, which connects on first use. */
function link() {
  shared ??= new Link();
  return shared;
}

module.exports = { link };
