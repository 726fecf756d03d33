// An element's accessible name, after the Accessible Name Computation and as Chromium applies it.

const NAMED_BY_CONTENT = wordSet(
  "button cell checkbox columnheader gridcell heading link menuitem menuitemcheckbox menuitemradio option radio rowheader switch tab term tooltip treeitem",
);
/** Containers whose content does not name what they are inside. */
const KEEP_CONTENT_TO_THEMSELVES = wordSet(
  "alert alertdialog application article banner complementary contentinfo dialog document feed figure form grid group image listbox log main menu menubar navigation progressbar radiogroup search separator status table tablist tabpanel toolbar tree treegrid",
);
const MAX_NAME_LENGTH = 2000;

/**
 * @typedef {object} Naming
 * @property {Set<Node>} visited
 * @property {boolean} followedReference
 * @property {boolean} includesHidden
 */

/**
 * @param {Element} element
 * @param {string} role
 */
function nameOf(element, role) {
  const naming = { visited: new Set([element]), followedReference: false, includesHidden: false };
  const name =
    squeeze(declaredName(element, naming)) ||
    (NAMED_BY_CONTENT.has(role) && !(element instanceof HTMLInputElement) ? squeeze(contentName(element, naming)) : "") ||
    squeeze(element.getAttribute("title") || element.getAttribute("placeholder") || element.getAttribute("aria-placeholder") || "");
  return name.slice(0, MAX_NAME_LENGTH);
}

/**
 * The name that ARIA or HTML gives, without looking at the element's content.
 * @param {Element} element
 * @param {Naming} naming
 * @returns {string}
 */
function declaredName(element, naming) {
  const references = naming.followedReference ? null : element.getAttribute("aria-labelledby");
  if (references) {
    const root = /** @type {Document} */ (element.getRootNode());
    const labels = references.split(/\s+/).flatMap((id) => root.getElementById(id) ?? []);
    const name = labels
      .map((label) => nodeName(label, { visited: new Set(), followedReference: true, includesHidden: isHidden(label) || !label.checkVisibility() }, true))
      .join(" ");
    if (name.trim()) return name;
  }
  const label = element.getAttribute("aria-label");
  return label?.trim() ? label : nativeName(element, naming);
}

/**
 * @param {Element} element
 * @param {Naming} naming
 */
function nativeName(element, naming) {
  const labels = labelsOf(element).map((label) => nodeName(label, naming, true));
  if (labels.join("").trim()) return labels.join(" ");
  if (element instanceof HTMLInputElement) {
    if (element.type === "image") return element.alt || element.value || element.title || "Submit";
    const fallback = { submit: "Submit", reset: "Reset", button: "" }[element.type];
    if (element.type === "file") return element.multiple ? "Choose Files" : "Choose File";
    return fallback === undefined ? "" : (element.getAttribute("value") ?? fallback);
  }
  const tag = element.localName;
  if (tag === "img" || tag === "area") return element.getAttribute("alt") ?? "";
  if (tag === "optgroup" || tag === "option") return element.getAttribute("label") ?? "";
  if (tag === "svg") return element.querySelector(":scope > title")?.textContent ?? "";
  const captionTag = { fieldset: "legend", table: "caption" }[tag];
  const caption = captionTag && element.querySelector(`:scope > ${captionTag}`);
  return caption ? nodeName(caption, naming, true) : "";
}

/** @param {Element} element */
function isHidden(element) {
  const { display, visible } = lookOf(element);
  return display === "none" || !visible || element.getAttribute("aria-hidden") === "true";
}

/**
 * What a node adds to the name of something that it is inside, or that it labels.
 * @param {Element} element
 * @param {Naming} naming
 * @param {boolean} isLabel
 * @returns {string}
 */
function nodeName(element, naming, isLabel) {
  if (naming.visited.has(element) || ["script", "style", "noscript", "template"].includes(element.localName)) return "";
  naming.visited.add(element);
  if (!naming.includesHidden && isHidden(element)) return "";
  const role = roleOf(element);
  if (["textbox", "searchbox", "combobox", "listbox", "slider", "spinbutton"].includes(role)) {
    const value = valueOf(element, role);
    if (value) return ` ${value} `;
  }
  const declared = declaredName(element, naming);
  if (declared.trim()) return ` ${declared} `;
  const isClosed = !isLabel && !naming.followedReference && KEEP_CONTENT_TO_THEMSELVES.has(role) && element.localName !== "details";
  const content = isClosed || element instanceof HTMLSelectElement ? "" : contentName(element, naming);
  if (content.trim()) return content;
  const title = role === "generic" && !isLabel ? null : element.getAttribute("title") || element.getAttribute("placeholder");
  return title ? ` ${title} ` : content;
}

/**
 * @param {Element} element
 * @param {Naming} naming
 */
function contentName(element, naming) {
  const [before, after] = generatedTexts(element);
  let name = before;
  for (const child of renderedChildren(element)) {
    if (name.length > 4 * MAX_NAME_LENGTH) break;
    if (child instanceof Text) name += asStyled(child.data, element);
    else if (child instanceof Element) {
      const { display } = lookOf(child);
      const runsOn = child.localName !== "br" && (["inline", "contents"].includes(display) || (display === "none" && !naming.includesHidden));
      const part = nodeName(child, naming, false);
      name += runsOn ? part : ` ${part} `;
    }
  }
  return name + after;
}

/**
 * @param {string} text
 * @param {Element} parent
 */
function asStyled(text, parent) {
  const transform = text.trim() && lookOf(parent).style.textTransform;
  if (transform === "capitalize") return text.replace(/(?<![\p{L}\d'’])\p{L}/gu, (letter) => letter.toUpperCase());
  return transform === "uppercase" ? text.toUpperCase() : transform === "lowercase" ? text.toLowerCase() : text;
}

const generatedTexts = oncePerReading((/** @type {Element} */ element) => [generatedText(element, "::before"), generatedText(element, "::after")]);

/**
 * @param {Element} element
 * @param {string} pseudo
 */
function generatedText(element, pseudo) {
  const style = getComputedStyle(element, pseudo);
  const content = style.content;
  if (!content.includes('"') || style.display === "none") return "";
  // What follows a slash is the alternative text.
  /** @type {string[]} */
  const parts = content.replace(/url\("(?:[^"\\]|\\.)*"\)/g, "").match(/"(?:[^"\\]|\\.)*"|\//g) ?? [];
  const strings = parts.slice(parts.lastIndexOf("/") + 1).map((part) => part.slice(1, -1));
  const text = strings.join("").replace(/\\([0-9a-f]{1,6}) ?|\\(.)/g, (_, hex, plain) => plain ?? String.fromCodePoint(parseInt(hex, 16)));
  return style.display === "inline" || !text ? text : ` ${text} `;
}

/** @param {Element} element */
function isSecure(element) {
  if (!(element instanceof HTMLInputElement)) return false;
  const isMasked = lookOf(element).style.getPropertyValue("-webkit-text-security") !== "none";
  if (element.type === "password" || isMasked || /-password$/.test(element.autocomplete)) secureFields.add(element);
  return secureFields.has(element);
}

/** A password stays one when the page offers to show it. @type {WeakSet<Element>} */
const secureFields = new WeakSet();

/**
 * @param {Element} element
 * @param {string} role
 * @returns {string | undefined}
 */
function valueOf(element, role) {
  if (element instanceof HTMLSelectElement) return Array.from(element.selectedOptions, (option) => squeeze(option.label)).join(", ");
  const drawing = role === "textbox" || role === "combobox" ? drawingOf(element) : null;
  if (drawing) return drawnText(drawing);
  if (element instanceof HTMLTextAreaElement) return element.value;
  if (element instanceof HTMLInputElement) {
    if (element.type === "file") return Array.from(element.files ?? [], (file) => file.name).join(", ");
    if (["button", "checkbox", "radio"].includes(INPUT_ROLES[element.type] ?? "")) return undefined;
    return isSecure(element) ? "•".repeat(element.value.length) : element.value;
  }
  if (isEditingHost(element)) return /** @type {HTMLElement} */ (element).innerText.replace(/\n+$/, "");
  if (element instanceof HTMLProgressElement || element instanceof HTMLMeterElement) return String(element.value);
  const isRange = ["slider", "spinbutton", "progressbar", "meter"].includes(role);
  return isRange ? (element.getAttribute("aria-valuetext") ?? element.getAttribute("aria-valuenow") ?? undefined) : undefined;
}
