// Reads the values that a snapshot does not hold: attributes, styles and the results of a step's scripts.

const MAX_VALUE_BYTES = 1_000_000;

/** @typedef {{value?: string | null, error?: string}} ValueAnswer */

/**
 * @param {string | null} value
 * @returns {ValueAnswer}
 */
function answerWith(value) {
  const isTooLarge = value !== null && new TextEncoder().encode(value).length > MAX_VALUE_BYTES;
  return isTooLarge ? { error: "the value is larger than 1 MB" } : { value };
}

/**
 * @param {number} index
 * @param {string} name
 */
api.attribute = (index, name) => {
  const element = listed.elements[index];
  if (!element?.isConnected) return { error: "the element has gone" };
  return answerWith(element.getAttribute(name));
};

/**
 * @param {number} index
 * @param {string} name As in CSS, or in camel case.
 */
api.style = (index, name) => {
  const element = listed.elements[index];
  if (!element?.isConnected) return { error: "the element has gone" };
  const property = name.startsWith("--") ? name : name.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`);
  if (!CSS.supports(property, "initial")) return { error: `"${name}" is not a CSS property` };
  return answerWith(getComputedStyle(element).getPropertyValue(property) || null);
};

/** @param {number} index */
api.checked = (index) => {
  const element = listed.elements[index];
  return element ? answerWith(String(checkedOf(element))) : { error: "the element has gone" };
};

/** @param {unknown} result */
function resultAsText(result) {
  if (result === null || result === undefined) return null;
  // JSON has no NaN, Infinity or BigInt.
  if (typeof result !== "object") return String(result);
  return native.stringify(result, "toJSON" in Array.prototype ? ignoreToJson : undefined) ?? null;
}

/**
 * @param {() => Promise<unknown>} script
 * @returns {Promise<ValueAnswer>}
 */
async function answerOfScript(script) {
  let result;
  try {
    result = await script();
    if (typeof result === "function") result = await result();
  } catch (thrown) {
    const isPlainObject = typeof thrown === "object" && !(thrown instanceof Error);
    return { error: `the script threw ${isPlainObject ? resultAsText(thrown) : String(thrown)}` };
  }
  try {
    return answerWith(resultAsText(result));
  } catch (error) {
    return { error: `the script's result cannot be written as JSON: ${error}` };
  }
}

/**
 * @param {() => Promise<unknown>} script
 * @param {number} limitMs
 * @returns {Promise<ValueAnswer>}
 */
api.runScript = (script, limitMs) => {
  return new Promise((resolve, reject) => {
    const answering = answerOfScript(script);
    const timer = native.setTimeout(() => resolve({ error: `the script did not end within ${limitMs} ms` }), limitMs);
    answering.then(resolve, reject).finally(() => native.clearTimeout(timer));
  });
};
