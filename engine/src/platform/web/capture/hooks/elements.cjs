// Finds out what a client's handles point at, and writes the scripts and notices that name those elements.
"use strict";

const KEEP_ELEMENT = "((element) => void (globalThis[Symbol.for('retap.found')] = element))(";

/**
 * @typedef {object} Handle
 * @property {string} code An expression that gives the same thing in the same document of a replay.
 * @property {boolean} [isElement]
 * @property {boolean} [isUsable] It is visible and enabled.
 * @property {boolean} [isFocused]
 * @property {boolean} [isPassword]
 */

/**
 * @typedef {object} Place Where a command runs.
 * @property {Array<Handle | null>} handles One for each object among its arguments; `null` if no expression gives it.
 * @property {string[] | null} frames The frame elements that lead to its document; `null` if one has another origin.
 */

/**
 * Runs in the page. The last element among the objects is also shown to retap's runtime, in `page/capture.js`.
 * @param {unknown[]} objects
 * @returns {Place}
 */
function describeInPage(...objects) {
  const found = Reflect.get(globalThis, Symbol.for("retap.found"));
  Reflect.deleteProperty(globalThis, Symbol.for("retap.found"));
  if (found) objects.push(found);
  /** @type {(element: Element) => string} */
  const codeOf = (element) => {
    const root = /** @type {Document | ShadowRoot} */ (element.getRootNode());
    const steps = [];
    for (let node = /** @type {Element | null} */ (element); node; node = node.parentElement) {
      // An id with a digit may have been counted or generated.
      if (/^[a-z][a-z_-]*$/i.test(node.id) && root.querySelectorAll(`#${node.id}`).length === 1) {
        steps.unshift(`#${node.id}`);
        break;
      }
      const position = Array.prototype.indexOf.call(node.parentNode?.children ?? [], node) + 1;
      steps.unshift(`${CSS.escape(node.localName)}:nth-child(${position})`);
      if (!node.parentElement && "host" in root) steps.unshift(":host");
    }
    const scope = "host" in root ? `${codeOf(root.host)}.shadowRoot` : "document";
    return `${scope}.querySelector(${JSON.stringify(steps.join(" > "))})`;
  };
  const isElement = (/** @type {any} */ object) => object instanceof Element && object.isConnected;
  /** @type {(object: any) => Handle | null} */
  const describe = (object) => {
    if (object === window) return { code: "window" };
    if (object === document) return { code: "document" };
    if (Array.isArray(object) && object.every(isElement)) return { code: `[${object.map(codeOf).join(", ")}]` };
    if (!isElement(object)) return null;
    return {
      code: codeOf(object),
      isElement: true,
      isUsable: object.checkVisibility({ visibilityProperty: true }) && !object.matches(":disabled"),
      isFocused: object.getRootNode().activeElement === object,
      isPassword: (object.control ?? object).type === "password",
    };
  };
  const target = /** @type {Element | undefined} */ (objects.findLast(isElement));
  target?.dispatchEvent(new Event("retap-target", { composed: true }));
  const handles = objects.map(describe);
  const frames = [];
  for (let view = /** @type {Window} */ (window); view !== view.parent; view = view.parent) {
    if (!view.frameElement) return { handles, frames: null };
    frames.unshift(codeOf(view.frameElement));
  }
  return { handles, frames };
}

/**
 * @param {import("./conversation.cjs").Command} command
 * @param {RegExp | undefined} actsBy If this is given, the script first runs with that call replaced, to find its element.
 * @param {(method: string, params: object) => Promise<any>} call
 * @returns {Promise<Place>}
 */
async function describeHandles({ method, params }, actsBy, call) {
  if (actsBy) await call(method, JSON.parse(JSON.stringify(params).replace(actsBy, KEEP_ELEMENT)));
  const given = method === "DOM.setFileInputFiles" ? [params] : (params.arguments ?? []);
  const objects = given.filter((/** @type {any} */ argument) => argument.objectId);
  const reply = await call("Runtime.callFunctionOn", {
    functionDeclaration: describeInPage.toString(),
    objectId: params.objectId,
    executionContextId: params.objectId ? undefined : (params.executionContextId ?? params.contextId),
    arguments: objects.map((/** @type {any} */ { objectId }) => ({ objectId })),
    returnByValue: true,
    silent: true,
  });
  return reply?.result?.value ?? { handles: objects.map(() => null), frames: [] };
}

/** The element that a command is for. @param {Place} place */
function elementOf(place) {
  return place.handles.findLast((handle) => handle?.isElement) ?? undefined;
}

/** @param {string} reason */
function unrepeatable(reason) {
  return { what: "unrepeatable", reason };
}

/**
 * The notice for a script that runs in the place's document.
 * @param {Place} place
 * @param {string} source
 */
function scriptNotice(place, source) {
  if (!place.frames) return unrepeatable("the test ran a script in a frame of another origin");
  for (const frame of [...place.frames].reverse()) {
    source = `await ${frame}.contentWindow.eval(${JSON.stringify(`(async () => { ${source} })()`)});`;
  }
  return { what: "script", source };
}

/**
 * The notice for something that the client does to a field with a script of its own.
 * @param {Place} place
 * @param {{action: "fill", text: string} | {action: "select" | "focus"}} edit
 */
function fieldNotice(place, edit) {
  const element = elementOf(place);
  if (!element || (edit.action === "focus" && element.isFocused)) return undefined;
  const isReachable = place.frames !== null;
  // A path in a frame begins at that frame's document.
  const code = [...(place.frames ?? []), element.code].reduce((outer, inner) => inner.replace("document", () => `${outer}.contentDocument`));
  return { what: "field", ...edit, code: isReachable ? code : undefined, isPassword: element.isPassword };
}

/**
 * The script for `setContent`.
 * @param {string} html
 */
function writingScript(html) {
  return `document.open(); document.write(${JSON.stringify(html)}); document.close();`;
}

module.exports = { describeHandles, elementOf, fieldNotice, scriptNotice, unrepeatable, writingScript };
