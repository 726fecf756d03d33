// Recognises the scripts that Puppeteer runs for a test, by the source URL that it gives each one.
"use strict";

const { fieldNotice, scriptNotice, unrepeatable, writingScript } = require("./elements.cjs");

/** Captures the function of Puppeteer that was called, and the frame of the stack that called it. */
const SOURCE_URL = /\s*\/\/# sourceURL=pptr:([^;\s]*);?(\S*)\s*$/;
const EVALUATING = new Set(["evaluate", "evaluateHandle", "$eval", "$$eval"]);

/**
 * How to tell retap of a command that runs a script, if that acts on the page.
 * @param {import("./conversation.cjs").Command} command
 * @returns {import("./conversation.cjs").Translation | undefined}
 */
function translate({ params }) {
  const text = params.functionDeclaration ?? params.expression;
  const found = SOURCE_URL.exec(text);
  if (!found) return undefined;
  const source = text.slice(0, found.index);
  const caller = decodeURIComponent(found[2]);
  if (EVALUATING.has(found[1]) && !/puppeteer(-core)?\/lib\//.test(caller)) {
    if (params.expression) return (place) => scriptNotice(place, `void await (0, eval)(${JSON.stringify(source)});`);
    return (place) => callNotice(place, source, params.arguments ?? []);
  }
  if (source.includes("Element is not a <select> element")) return (place) => fieldNotice(place, { action: "select" });
  if (source.includes("Cannot focus non-HTMLElement")) return (place) => fieldNotice(place, { action: "focus" });
  if (source.includes("document.write(")) return (place) => scriptNotice(place, writingScript(params.arguments[0].value));
  return undefined;
}

/**
 * @param {import("./elements.cjs").Place} place
 * @param {string} source
 * @param {Array<{objectId?: string, value?: unknown, unserializableValue?: string}>} given
 */
function callNotice(place, source, given) {
  const handles = [...place.handles];
  const args = given.map(({ objectId, value, unserializableValue }) => {
    return objectId ? handles.shift()?.code : (unserializableValue ?? JSON.stringify(value) ?? "undefined");
  });
  if (args.includes(undefined)) return unrepeatable("the test gave a script an object that is no element of the page");
  return scriptNotice(place, `void await (${source})(${args.join(", ")});`);
}

module.exports = { translate };
