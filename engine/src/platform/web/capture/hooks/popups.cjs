// Keeps each popup waiting until retap has set it up.
//
// A popup with no access to its opener has no renderer until its first document comes. The browser then waits only for the
// sessions that it attached by itself. Any other would miss that document's requests, and get no script into it.
"use strict";

const { setTimeout, clearTimeout } = require("node:timers");

/** The longest wait, for a popup of which the client never tells retap. */
const MAX_WAIT_MS = 5000;
/** The browser announces the client's session and retap's together. It sends none if retap was not yet listening. */
const MAX_ARRIVAL_MS = 2000;

/** @typedef {{sessionId: string, targetInfo: any, waitingForDebugger: boolean}} Attached */

class Popups {
  /** By the id of the tab. @type {Map<string, {attached: Attached, timeout: NodeJS.Timeout}>} */
  #waiting = new Map();
  /** The tabs that retap has asked to attach to, and that had no session waiting. @type {Set<string>} */
  #requested = new Set();
  /** What to call when the session with a tab has come. @type {Map<string, () => void>} */
  #arrivals = new Map();
  #dismiss;

  /** @param {(attached: Attached) => void} dismiss Lets a tab run, and ends its session. */
  constructor(dismiss) {
    this.#dismiss = dismiss;
  }

  /** Takes a new session with a tab unless retap asked for it, and says whether it did. @param {Attached} attached */
  takes(attached) {
    const { targetId, openerId } = attached.targetInfo;
    if (!attached.waitingForDebugger && this.#requested.delete(targetId)) return false;
    if (attached.waitingForDebugger && openerId && !this.#requested.has(targetId)) {
      const timeout = setTimeout(() => this.release(targetId), MAX_WAIT_MS).unref();
      this.#waiting.set(targetId, { attached, timeout });
      this.#arrivals.get(targetId)?.();
    } else {
      this.#dismiss(attached);
    }
    return true;
  }

  /**
   * Resolves once a popup that waits for the client has a session for retap too.
   * @param {string} target
   * @returns {Promise<void>}
   */
  arrival(target) {
    if (this.#waiting.has(target)) return Promise.resolve();
    return new Promise((resolve) => {
      const arrive = () => {
        clearTimeout(timeout);
        this.#arrivals.delete(target);
        resolve();
      };
      const timeout = setTimeout(arrive, MAX_ARRIVAL_MS);
      this.#arrivals.set(target, arrive);
    });
  }

  /** Returns the session that waits for retap in this tab. Without one, retap's own is expected. @param {string} target */
  claim(target) {
    const attached = this.#remove(target);
    if (!attached) this.#requested.add(target);
    return attached;
  }

  /** Lets a popup go on that retap has not claimed. @param {string} target */
  release(target) {
    const attached = this.#remove(target);
    if (attached) this.#dismiss(attached);
  }

  /** @param {string} target */
  #remove(target) {
    const popup = this.#waiting.get(target);
    this.#waiting.delete(target);
    clearTimeout(popup?.timeout);
    return popup?.attached;
  }
}

exports.Popups = Popups;
