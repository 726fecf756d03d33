// Fills in the bodies of a request when the reader opens it.
(() => {
  /** Deeper JSON is indented no further, so that its size stays in proportion. */
  const MAX_INDENT = 20;
  /** A string, an empty container or a punctuation mark, with the space around it. A string may be cut off. */
  const JSON_TOKEN = /\s*("(?:[^"\\]|\\.)*"?|\{\s*\}|\[\s*\]|[{}[\],:])\s*/g;

  /** Indents JSON without parsing it, which would round large numbers and fail on a body that is cut. @param {string} json */
  function indented(json) {
    let depth = 0;
    const newLine = () => "\n" + "  ".repeat(Math.min(Math.max(depth, 0), MAX_INDENT));
    return json.replace(JSON_TOKEN, (_, /** @type {string} */ token) => {
      switch (token) {
        case "{":
        case "[":
          depth += 1;
          return token + newLine();
        case "}":
        case "]":
          depth -= 1;
          return newLine() + token;
        case ",":
          return token + newLine();
        case ":":
          return ": ";
        default:
          return token;
      }
    });
  }

  /** @param {string} text @param {string} type The Content-Type, if there is one. */
  function readable(text, type) {
    const mayBeJson = type === "" || /json|text\/plain|urlencoded/i.test(type);
    if (mayBeJson && /^\s*(\{\s*"|\[\s*[[{"\d])/.test(text)) return indented(text);
    if (!/urlencoded/i.test(type)) return text;
    return [...new URLSearchParams(text)].map(([name, value]) => `${name} = ${value}`).join("\n");
  }

  /** @param {HTMLElement} placeholder */
  async function render(placeholder) {
    const { body = "", type = "" } = placeholder.dataset;
    const content = /** @type {{text?: string, image?: string}} */ (await reportData.load(body));
    if (content.image) return Object.assign(new Image(), { src: content.image, alt: "The image in the body" });
    const block = document.createElement("pre");
    block.textContent = readable(content.text ?? "", type);
    return block;
  }

  /** @param {Event} event */
  async function fillBodies(event) {
    const request = /** @type {HTMLElement} */ (event.target);
    const placeholders = /** @type {HTMLElement[]} */ ([...request.querySelectorAll("[data-body]:empty")]);
    for (const placeholder of placeholders) {
      placeholder.replaceChildren(await render(placeholder).catch(reportData.notice));
    }
  }

  // The event does not bubble.
  document.addEventListener("toggle", fillBodies, { capture: true });
})();
