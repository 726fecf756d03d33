// An element's accessible name, after the Accessible Name Computation and as Chromium applies it.

const NAMED_BY_CONTENT = wordSet(
  "button cell checkbox columnheader gridcell heading link menuitem menuitemcheckbox menuitemradio option radio rowheader switch tab term tooltip treeitem",
);
/** Containers whose content does not name what they are inside. */
const OPAQUE_CONTAINERS = wordSet(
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
  let name = collapseWhitespace(declaredName(element, naming));
  if (!name && NAMED_BY_CONTENT.has(role) && !(element instanceof HTMLInputElement)) {
    name = collapseWhitespace(contentName(element, naming));
  }
  if (!name) {
    const hint = element.getAttribute("title") || element.getAttribute("placeholder") || element.getAttribute("aria-placeholder");
    name = collapseWhitespace(hint ?? "");
  }
  return name.slice(0, MAX_NAME_LENGTH);
}

/** Icon fonts draw their symbols as private use characters. @param {string} text */
function withoutIcons(text) {
  return /\p{Co}/u.test(text) ? collapseWhitespace(text.replace(/\p{Co}/gu, " ")) : text;
}

/**
 * The name for people to read. An icon hides a tooltip from the browser's own name, but not from this one.
 * @param {Element} element
 * @param {string} name
 */
function readableName(element, name) {
  const readable = withoutIcons(name);
  if (readable || !name) return readable;
  const titled = element.hasAttribute("title") ? element : element.querySelector("[title]");
  const hint = titled?.getAttribute("title") || element.getAttribute("placeholder") || "";
  return withoutIcons(collapseWhitespace(hint)).slice(0, MAX_NAME_LENGTH);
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
    const parts = labels.map((label) => {
      const includesHidden = isHidden(label) || !label.checkVisibility();
      return nodeName(label, { visited: new Set(), followedReference: true, includesHidden }, true);
    });
    const name = parts.join(" ");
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
    if (element.type === "file") return element.multiple ? "Choose Files" : "Choose File";
    const defaultLabel = { submit: "Submit", reset: "Reset", button: "" }[element.type];
    if (defaultLabel === undefined) return "";
    return element.getAttribute("value") ?? defaultLabel;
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
  const { display, visible } = styleOf(element);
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
  const isOpaque = OPAQUE_CONTAINERS.has(role) && element.localName !== "details";
  const skipsContent = (isOpaque && !isLabel && !naming.followedReference) || element instanceof HTMLSelectElement;
  const content = skipsContent ? "" : contentName(element, naming);
  if (content.trim()) return content;
  if (role === "generic" && !isLabel) return content;
  const title = element.getAttribute("title") || element.getAttribute("placeholder");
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
    if (child instanceof Text) {
      name += asStyled(child.data, element);
    } else if (child instanceof Element) {
      const { display } = styleOf(child);
      const isInline = display === "inline" || display === "contents";
      const isOmitted = display === "none" && !naming.includesHidden;
      const runsOn = child.localName !== "br" && (isInline || isOmitted);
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
  if (!text.trim()) return text;
  switch (styleOf(parent).style.textTransform) {
    case "capitalize":
      return text.replace(/(?<![\p{L}\d'’])\p{L}/gu, (letter) => letter.toUpperCase());
    case "uppercase":
      return text.toUpperCase();
    case "lowercase":
      return text.toLowerCase();
    default:
      return text;
  }
}

const generatedTexts = memoizePerSnapshot((/** @type {Element} */ element) => [
  generatedText(element, "::before"),
  generatedText(element, "::after"),
]);

/** Resolves the backslash escapes of a CSS string. @param {string} text */
function unescapeCss(text) {
  return text.replace(/\\([0-9a-f]{1,6}) ?|\\(.)/g, (_, hex, plain) => plain ?? String.fromCodePoint(parseInt(hex, 16)));
}

/**
 * @param {Element} element
 * @param {string} pseudo
 */
function generatedText(element, pseudo) {
  const style = getComputedStyle(element, pseudo);
  const content = style.content;
  if (!content.includes('"') || style.display === "none") return "";
  const withoutUrls = content.replace(/url\("(?:[^"\\]|\\.)*"\)/g, "");
  /** Quoted strings and slashes. @type {string[]} */
  const tokens = withoutUrls.match(/"(?:[^"\\]|\\.)*"|\//g) ?? [];
  // What follows a slash is the alternative text.
  const quoted = tokens.slice(tokens.lastIndexOf("/") + 1);
  const text = unescapeCss(quoted.map((token) => token.slice(1, -1)).join(""));
  return style.display === "inline" || !text ? text : ` ${text} `;
}

/** @param {Element} element */
function isSecure(element) {
  if (!(element instanceof HTMLInputElement)) return false;
  const isMasked = styleOf(element).style.getPropertyValue("-webkit-text-security") !== "none";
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
  if (element instanceof HTMLSelectElement) {
    return Array.from(element.selectedOptions, (option) => collapseWhitespace(option.label)).join(", ");
  }
  const drawing = role === "textbox" || role === "combobox" ? drawingOf(element) : null;
  if (drawing) return drawnText(drawing);
  if (element instanceof HTMLTextAreaElement) return element.value;
  if (element instanceof HTMLInputElement) {
    if (element.type === "file") return Array.from(element.files ?? [], (file) => file.name).join(", ");
    if (isButtonLike(element)) return undefined;
    return isSecure(element) ? "•".repeat(element.value.length) : element.value;
  }
  if (isEditingHost(element)) return /** @type {HTMLElement} */ (element).innerText.replace(/\n+$/, "");
  if (element instanceof HTMLProgressElement || element instanceof HTMLMeterElement) return String(element.value);
  const isRange = ["slider", "spinbutton", "progressbar", "meter"].includes(role);
  if (!isRange) return undefined;
  return element.getAttribute("aria-valuetext") ?? element.getAttribute("aria-valuenow") ?? undefined;
}
