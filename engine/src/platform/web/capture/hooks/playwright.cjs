// Follows the calls that Playwright's client makes to its server. They have what the DevTools commands lack: the line of
// the test, its assertions, its errors, and its scripts as they were written.
"use strict";

const { performance } = require("node:perf_hooks");
const { link } = require("./link.cjs");
const { loadedModules } = require("./modules.cjs");
const { translationOf } = require("./playwright_scripts.cjs");

/** The calls that only read, wait or answer, and so cannot be the cause of an input. */
const PASSIVE_CALL = /^(__|expect|wait|is[A-Z]|query|fulfill|continue|abort|accept|dismiss|tracing|add(Stack|Cookies)|dispose|updateSubscription|response|body|raw|fetch|screenshot|textContent|inner|getAttribute|inputValue|title|content|boundingBox)/;
/** During these calls, Playwright opens a tab of its own to reach the local storage. */
const STORAGE_CALLS = new Set(["newContext", "storageState", "setStorageState"]);
/** A test that lets more time pass between two calls has waited for something. */
const MAX_IMMEDIATE_MS = 50;

/**
 * @typedef {object} Call
 * @property {number} id
 * @property {string} method
 * @property {any} params
 * @property {string} type The class of the object that is called.
 * @property {string} [tab]
 * @property {boolean} isOnMainFrame
 * @property {string} [file]
 * @property {number} [line]
 * @property {number} [timeoutMs]
 * @property {boolean} isImmediate It began right after another call ended.
 */

/** The calls under way, oldest first. @type {Set<Call>} */
const calls = new Set();
/** The calls under way on each connection, by the client's id. @type {WeakMap<object, Map<unknown, Call>>} */
const callsByConnection = new WeakMap();
/** @type {WeakSet<object>} */
const watchedClasses = new WeakSet();
let callCount = 0;
let latestEndedAt = -Infinity;
/** @type {{file: string, line: number} | undefined} */
let latestLocation;

/** Starts to follow the calls of each copy of Playwright that is loaded. */
function watchCalls() {
  for (const module of loadedModules(/lib\/(coreBundle|server\/dispatchers\/dispatcher)\.js$/)) {
    const Connection = module?.server?.DispatcherConnection ?? module?.DispatcherConnection;
    if (!Connection?.prototype?.dispatch || watchedClasses.has(Connection)) continue;
    watchedClasses.add(Connection);
    const dispatch = Connection.prototype.dispatch;
    Connection.prototype.dispatch = function (/** @type {any} */ message) {
      ignoringFaults(() => begin(this, message));
      return dispatch.call(this, message);
    };
  }
}

/** Another release of Playwright may have other fields. Its steps then lack their details. @param {() => void} work */
function ignoringFaults(work) {
  try {
    work();
  } catch (error) {
    link().tell({ what: "unrepeatable", reason: `retap could not follow a call of Playwright: ${error}` });
  }
}

/**
 * @param {any} connection
 * @param {any} message
 */
function begin(connection, { id, guid, method, params = {}, metadata }) {
  if (method.startsWith("__")) return;
  const dispatcher = (connection._dispatcherByGuid ?? connection._dispatchers).get(guid);
  const object = dispatcher?._object;
  const type = dispatcher?._type;
  const page = object?.attribution?.page;
  // A call of a locator may take several of these, and only the first has its place in the test.
  const location = metadata?.location ?? (type === "ElementHandle" ? latestLocation : undefined);
  latestLocation = /\/playwright(-core)?\/lib\//.test(location?.file) ? undefined : location;
  /** @type {Call} */
  const call = {
    id: ++callCount,
    method,
    params,
    type,
    tab: (page?.delegate ?? page?._delegate)?._targetId,
    isOnMainFrame: type === "Frame" && object?.parentFrame?.() === null,
    file: latestLocation?.file,
    line: latestLocation?.line,
    timeoutMs: Math.round(metadata?.timeout ?? params.timeout) || undefined,
    isImmediate: performance.now() - latestEndedAt < MAX_IMMEDIATE_MS,
  };
  calls.add(call);
  callsOf(connection).set(id, call);
}

/** @param {any} connection */
function callsOf(connection) {
  const known = callsByConnection.get(connection);
  if (known) return known;
  /** @type {Map<unknown, Call>} */
  const open = new Map();
  callsByConnection.set(connection, open);
  const respond = connection.onmessage;
  connection.onmessage = (/** @type {any} */ message) => {
    const call = open.get(message.id);
    open.delete(message.id);
    if (call) ignoringFaults(() => end(call, message));
    return respond.call(connection, message);
  };
  return open;
}

/**
 * @param {Call} call
 * @param {any} response
 */
function end(call, response) {
  calls.delete(call);
  latestEndedAt = performance.now();
  if (!call.tab) return;
  const { method, params } = call;
  const thrown = response.error?.error?.message;
  if (method === "expect" || method === "waitForSelector") {
    // Earlier releases answer a failed assertion with a result, and later ones with an error.
    const hasFailed = Boolean(response.error) || (method === "expect" && response.result?.matches === params.isNot);
    const state = { attached: "to.be.attached", detached: "to.be.detached", hidden: "to.be.hidden" }[String(params.state)];
    const expectation = {
      selector: params.selector,
      expression: params.expression ?? state ?? "to.be.visible",
      isNot: params.isNot,
      expectedText: params.expectedText,
      expectedNumber: params.expectedNumber,
      expectedFlag: params.expectedValue?.value?.o?.find((/** @type {any} */ entry) => entry.k === "checked")?.v.b,
    };
    link().tell({ what: "checked", tab: call.tab, call: summaryOf(call), expectation, error: hasFailed ? (thrown ?? "") : undefined });
  } else if (thrown && (params.selector || method === "goto" || method === "waitForFunction")) {
    const expectation = { selector: params.selector, expression: "to.be.visible" };
    link().tell({ what: "checked", tab: call.tab, call: summaryOf(call), expectation, error: thrown });
  }
}

/** @param {Call} call */
function summaryOf({ id, method, file, line, timeoutMs, isImmediate, params }) {
  return { id, method, file, line, timeoutMs, isImmediate, hasSelector: Boolean(params.selector), isTrial: Boolean(params.trial) };
}

/** The newest call under way that may send an input, as retap is told of it. */
function currentAction() {
  const call = [...calls].findLast(({ method }) => !PASSIVE_CALL.test(method));
  return call && summaryOf(call);
}

function isOpeningOwnTab() {
  const methods = [...calls].map((call) => call.method);
  return methods.some((method) => STORAGE_CALLS.has(method)) && !methods.includes("newPage");
}

/**
 * How to tell retap of a command that runs a script, if a call under way has it act on the page.
 * @param {import("./conversation.cjs").Command} command
 */
function translate({ method, params }) {
  if (method !== "Runtime.callFunctionOn" || calls.size === 0) return undefined;
  // The script is a part of the function in some releases, and an argument in others.
  const text = params.functionDeclaration + JSON.stringify(params.arguments);
  for (const call of calls) {
    const translation = translationOf(call, text);
    if (translation) return translation;
  }
  return undefined;
}

/**
 * Playwright changes its fake clock with an init script, and then does the same in the documents that are there.
 * Returns the script for the latter, if this init script is one of the clock's.
 * @param {string} initScript
 */
function clockScript(initScript) {
  if (![...calls].some((call) => call.method.startsWith("clock"))) return undefined;
  const logged = /__pwClock\.controller\.log\('(\w+)', [\d.]+(?:, (-?[\d.]+))?\)/.exec(initScript);
  return logged ? `await __pwClock.controller.${logged[1]}(${logged[2] ?? ""});` : initScript;
}

module.exports = { clockScript, currentAction, isOpeningOwnTab, translate, watchCalls };
