// Code editors, which take keys through a hidden field and draw the text themselves.

/** A field that is no wider or higher than this is not where its text is shown. */
const MAX_HIDDEN_FIELD_SIDE = 4;
const MAX_WIDGET_DEPTH = 4;
/** The parts of an editor that are not its text, by the words that editors use in their class names. */
const EDITOR_DECORATION = /gutter|line-?number|margin|minimap|measure|cursor|suggest|hint|widget|placeholder|tooltip|scrollbar|aria|alert/i;

/** @param {Element} element */
function hasEditContext(element) {
  return Boolean(Reflect.get(element, "editContext"));
}

/** Whether a field is there only to take keys, while something else shows what it holds. @param {Element} field */
function isHiddenField(field) {
  if (hasEditContext(field)) return true;
  if (!(field instanceof HTMLTextAreaElement || field instanceof HTMLInputElement) || !takesText(field)) return false;
  const { width, height } = field.getBoundingClientRect();
  const { style } = styleOf(field);
  const isClipped = field.parentElement?.clientHeight === 0 && styleOf(field.parentElement).style.overflow === "hidden";
  const isTiny = Math.min(width, height) <= MAX_HIDDEN_FIELD_SIDE;
  return isTiny || isClipped || style.opacity === "0" || style.color === "rgba(0, 0, 0, 0)";
}

/** The visible element that stands for a hidden field. */
const widgetOf = memoizePerSnapshot((/** @type {Element} */ field) => {
  if (!isHiddenField(field)) return null;
  let holder = renderedParent(field);
  for (let depth = 0; holder && holder !== document.body && depth < MAX_WIDGET_DEPTH; depth++) {
    const { width, height } = holder.getBoundingClientRect();
    if (width > 5 * MAX_HIDDEN_FIELD_SIDE && height > 2 * MAX_HIDDEN_FIELD_SIDE) {
      const fields = Array.from(holder.querySelectorAll("input, textarea"));
      const others = fields.filter((other) => other !== field && takesText(other) && !isHiddenField(other));
      return others.length === 0 ? holder : null;
    }
    holder = renderedParent(holder);
  }
  return null;
});

/** The element that draws a field's text, or `null` if the field holds its own text. @param {Element} field */
function drawingOf(field) {
  if (hasEditContext(field)) return field.textContent?.trim() ? field : widgetOf(field);
  const widget = field instanceof HTMLTextAreaElement ? widgetOf(field) : null;
  if (!widget) return null;
  const own = field.getBoundingClientRect();
  const whole = widget.getBoundingClientRect();
  // A field that is laid over its whole widget holds the whole text.
  const isAsWide = Math.abs(own.width - whole.width) < whole.width / 4;
  const isAsHigh = Math.abs(own.height - whole.height) < whole.height / 2;
  return isAsWide && isAsHigh ? null : widget;
}

/**
 * The lines that an editor shows, from top to bottom. Their order in the document may differ.
 * @param {Element} drawing
 */
function drawnText(drawing) {
  const skipDecoration = (/** @type {Node} */ node) => {
    if (!(node instanceof Element)) return NodeFilter.FILTER_ACCEPT;
    const isDecoration = node.matches("textarea, style, script") || EDITOR_DECORATION.test(node.classList[0] ?? "");
    return isDecoration || isHiddenByStyle(node) ? NodeFilter.FILTER_REJECT : NodeFilter.FILTER_SKIP;
  };
  const texts = document.createTreeWalker(drawing, NodeFilter.SHOW_ELEMENT | NodeFilter.SHOW_TEXT, skipDecoration);
  /** @type {Map<number, string>} */
  const lines = new Map();
  const range = document.createRange();
  while (texts.nextNode()) {
    range.selectNodeContents(texts.currentNode);
    const [box] = range.getClientRects();
    if (!box) continue;
    const top = [...lines.keys()].find((known) => Math.abs(known - box.top) < box.height / 2) ?? box.top;
    lines.set(top, (lines.get(top) ?? "") + texts.currentNode.nodeValue);
  }
  const ordered = [...lines].sort(([one], [other]) => one - other).map(([, line]) => line);
  return ordered.join("\n").replace(/\u00a0/g, " ").replace(/[\u200b\u200c]/g, "");
}

/** @param {Element} element */
function isHiddenByStyle(element) {
  const { display, visible } = styleOf(element);
  return display === "none" || !visible;
}

/** Offers the text as if from the clipboard, and says whether the editor took it. @param {string} text */
api.paste = (text) => {
  const field = focusedElement();
  const clipboardData = new DataTransfer();
  clipboardData.setData("text/plain", text);
  const paste = new ClipboardEvent("paste", { clipboardData, bubbles: true, cancelable: true, composed: true });
  if (!field) return false;
  const wasCancelled = !field.dispatchEvent(paste);
  return wasCancelled;
};
