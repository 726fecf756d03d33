// Writes what a call of Playwright does in the page as a script that needs no Playwright.
"use strict";

const { elementOf, fieldNotice, scriptNotice, unrepeatable, writingScript } = require("./elements.cjs");

/**
 * @typedef {import("./elements.cjs").Place} Place
 * @typedef {import("./playwright.cjs").Call} Call
 * @typedef {(place: Place, call: Call) => object | undefined} Writer
 */

const json = JSON.stringify;
const FUNCTION_START = /^(async\s*)?(function\b|\([^()]*\)\s*=>|\w+\s*=>)/;
const DISPATCH = /injected\w*\.dispatchEvent\(/;
/** @type {Array<[RegExp, string]>} */
const EVENT_CLASSES = [
  [/^(mouse|contextmenu$|.*click$)/, "MouseEvent"],
  [/^pointer/, "PointerEvent"],
  [/^key/, "KeyboardEvent"],
  [/^(drag|drop)/, "DragEvent"],
  [/^(focus|blur)/, "FocusEvent"],
  [/^wheel/, "WheelEvent"],
];

/** An object of the page that only the test's own earlier scripts can reach. */
class UnknownHandle extends Error {}

/** @param {import("./elements.cjs").Handle | null | undefined} handle */
function codeOf(handle) {
  if (!handle) throw new UnknownHandle();
  return handle.code;
}

/**
 * The code for a value in the form in which Playwright's client sends it.
 * @param {any} value
 * @param {Place["handles"]} handles
 * @returns {string}
 */
function literalOf(value, handles) {
  if ("v" in value) return value.v;
  if ("h" in value) return codeOf(handles[value.h]);
  if ("d" in value) return `new Date(${json(value.d)})`;
  if ("u" in value) return `new URL(${json(value.u)})`;
  if ("bi" in value) return `${value.bi}n`;
  if ("r" in value) return `new RegExp(${json(value.r.p)}, ${json(value.r.f)})`;
  if ("a" in value) return `[${value.a.map((/** @type {any} */ item) => literalOf(item, handles)).join(", ")}]`;
  if ("o" in value) return `{${value.o.map((/** @type {any} */ { k, v }) => `${json(k)}: ${literalOf(v, handles)}`).join(", ")}}`;
  const plain = value.s ?? value.n ?? value.b;
  if (plain === undefined) throw new UnknownHandle();
  return json(plain);
}

/** @type {Writer} */
function writeEvaluation(place, { type, method, params }) {
  // The first handle is Playwright's own helper.
  const handles = place.handles.slice(1);
  const hasReceiver = type !== "Frame" || method.startsWith("evalOn");
  const args = hasReceiver ? [codeOf(handles.shift())] : [];
  const argument = literalOf(params.arg.value, handles);
  if (argument !== "undefined") args.push(argument);
  const expression = params.expression.trim();
  if (params.isFunction !== false && FUNCTION_START.test(expression)) {
    const lineEnd = expression.includes("//") ? "\n" : "";
    return scriptNotice(place, `void await (${expression.replace(/;$/, "")}${lineEnd})(${args.join(", ")});`);
  }
  const result = `(0, eval)(${json(expression)})`;
  if (params.isFunction === false) return scriptNotice(place, `void await ${result};`);
  return scriptNotice(place, `const result = ${result}; await (typeof result === "function" ? result(${args.join(", ")}) : result);`);
}

/** @type {Writer} */
function writeEvent(place, { params }) {
  // Playwright tries again until the element is there.
  if (!elementOf(place)) return undefined;
  const eventClass = EVENT_CLASSES.find(([pattern]) => pattern.test(params.type))?.[1] ?? "Event";
  const init = `{bubbles: true, cancelable: true, composed: true, ...${literalOf(params.eventInit.value, [])}}`;
  return scriptNotice(place, `${codeOf(elementOf(place))}.dispatchEvent(new ${eventClass}(${json(params.type)}, ${init}));`);
}

/** @type {Writer} */
function writeTag(place, { method, params }) {
  const { url, content, type } = params;
  let tag = "script";
  /** @type {object} */
  let properties = url ? { src: url, type } : { text: content, type };
  if (method === "addStyleTag") {
    tag = url ? "link" : "style";
    properties = url ? { rel: "stylesheet", href: url } : { textContent: content };
  }
  const append = `const tag = document.head.appendChild(Object.assign(document.createElement("${tag}"), ${json(properties)}));`;
  return scriptNotice(place, url ? `${append} await new Promise((done) => { tag.onload = tag.onerror = done; });` : append);
}

/** For files that the test made in memory. @type {Writer} */
function writeFiles(place, { params }) {
  const lines = [`const input = ${codeOf(elementOf(place))};`, "const transfer = new DataTransfer();"];
  for (const { name, mimeType, buffer } of params.payloads ?? []) {
    const base64 = typeof buffer === "string" ? buffer : buffer.toString("base64");
    const bytes = `Uint8Array.from(atob("${base64}"), (byte) => byte.charCodeAt(0))`;
    lines.push(`transfer.items.add(new File([${bytes}], ${json(name)}, ${json({ type: mimeType })}));`);
  }
  lines.push("input.files = transfer.files;");
  lines.push('for (const type of ["input", "change"]) input.dispatchEvent(new Event(type, {bubbles: true, composed: true}));');
  return scriptNotice(place, lines.join("\n"));
}

/** Playwright tries again and again until a field can be used. @type {Writer} */
function writeEdit(place, { method, params }) {
  if (!elementOf(place)?.isUsable && !params.force) return undefined;
  return fieldNotice(place, method === "fill" ? { action: "fill", text: params.value } : { action: "select" });
}

/** @type {Writer} */
function writeSelection(place) {
  const select = "element.focus(); if (element.select) element.select(); else getSelection().selectAllChildren(element);";
  return scriptNotice(place, `const element = ${codeOf(elementOf(place))}; ${select}`);
}

/**
 * For each call: a part of the script with which Playwright carries it out, and how that is written for retap.
 * @type {Array<[RegExp, RegExp, Writer]>}
 */
const BUILT_IN = [
  [/^fill$/, /injected\d*\.fill\(/, writeEdit],
  [/^selectOption$/, /injected\d*\.selectOptions\(/, writeEdit],
  [/^(focus|press|type)$/, /injected\d*\.focusNode\(/, (place) => fieldNotice(place, { action: "focus" })],
  [/^blur$/, /injected\d*\.blurNode\(/, (place) => scriptNotice(place, `${codeOf(elementOf(place))}.blur();`)],
  [/^selectText$/, /injected\d*\.selectText\(/, writeSelection],
  [/^setInputFiles$/, /injected\d*\.setInputFiles\(/, writeFiles],
  [/^dispatchEvent$/, DISPATCH, writeEvent],
  [/^setContent$/, /document\.write\(/, (place, { params }) => scriptNotice(place, writingScript(params.html))],
  [/^add(Script|Style)Tag$/, /document\.head\.appendChild\(/, writeTag],
];

/**
 * Returns `undefined` unless `text` is the script with which this call acts on the page.
 * @param {Call} call
 * @param {string} text
 * @returns {import("./conversation.cjs").Translation | undefined}
 */
function translationOf(call, text) {
  let write = BUILT_IN.find(([method, script]) => method.test(call.method) && script.test(text))?.[2];
  if (call.type !== "Worker" && /^eval(uateExpression|OnSelector)/.test(call.method)) {
    const start = json(call.params.expression.trim().slice(0, 60)).slice(1, -1);
    if (text.includes(start) && text.includes("utilityScript.evaluate(")) write = writeEvaluation;
  }
  if (!write) return undefined;
  const translation = (/** @type {Place} */ place) => {
    try {
      return write(place, call);
    } catch (error) {
      if (error instanceof UnknownHandle) return unrepeatable("the test gave a script an object that is no element of the page");
      throw error;
    }
  };
  const hasNoHandles = call.isOnMainFrame && call.method.startsWith("evaluate") && call.params.arg?.handles?.length === 0;
  const place = hasNoHandles ? { handles: [], frames: [] } : undefined;
  return Object.assign(translation, { actsBy: write === writeEvent ? DISPATCH : undefined, place });
}

module.exports = { translationOf };
