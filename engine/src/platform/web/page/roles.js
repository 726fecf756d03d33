// An element's role, after the HTML Accessibility API Mappings and as Chromium applies them.

/** @param {string} list */
const wordSet = (list) => new Set(list.split(" "));

const CONTROL_ROLES = wordSet(
  "button checkbox combobox link menuitem menuitemcheckbox menuitemradio option radio searchbox slider spinbutton switch tab textbox treeitem",
);
const OTHER_ROLES = wordSet(
  "alert alertdialog application article banner blockquote caption cell columnheader complementary contentinfo definition dialog document feed figure form grid gridcell group heading image list listbox listitem log main marquee math menu menubar meter navigation note paragraph progressbar radiogroup region row rowgroup rowheader scrollbar search separator status table tablist tabpanel term timer toolbar tooltip tree treegrid",
);

/** @type {Record<string, string | undefined>} */
const TAG_ROLES = {
  article: "article", aside: "complementary", blockquote: "blockquote", button: "button",
  caption: "caption", dd: "definition", details: "group", dialog: "dialog", dt: "term", fieldset: "group",
  figure: "figure", form: "form", h1: "heading", h2: "heading", h3: "heading", h4: "heading", h5: "heading",
  h6: "heading", hr: "separator", li: "listitem", main: "main", menu: "list", meter: "meter", nav: "navigation",
  ol: "list", optgroup: "group", option: "option", output: "status", p: "paragraph", progress: "progressbar",
  search: "search", summary: "button", table: "table", textarea: "textbox", tr: "row", ul: "list",
};

/** @type {Record<string, string | undefined>} */
const INPUT_ROLES = {
  button: "button", checkbox: "checkbox", file: "button", image: "button", number: "spinbutton", radio: "radio",
  range: "slider", reset: "button", search: "searchbox", submit: "button",
};

/** Whether an input is pressed rather than typed into. @param {HTMLInputElement} input */
function isButtonLike(input) {
  return ["button", "checkbox", "radio"].includes(INPUT_ROLES[input.type] ?? "");
}

/** @param {Element} element */
function isEditingHost(element) {
  const tag = element.localName;
  // Asking whether an element is editable walks up the tree, and few can be hosts.
  const mayBeHost = tag === "body" || (tag !== "html" && element.hasAttribute("contenteditable"));
  if (!mayBeHost) return false;
  const isHost = element instanceof HTMLElement && element.isContentEditable && !element.parentElement?.isContentEditable;
  return isHost || (element === document.body && document.designMode === "on");
}

/** @param {Element} element */
function hasAuthorName(element) {
  return ["aria-label", "aria-labelledby", "title"].some((name) => element.getAttribute(name));
}

const roleOf = memoizePerSnapshot((/** @type {Element} */ element) => {
  const implicit = implicitRole(element);
  for (const token of element.getAttribute("role")?.toLowerCase().split(/\s+/) ?? []) {
    if (token === "img") return "image";
    if (token === "region" && !hasAuthorName(element)) continue;
    if (CONTROL_ROLES.has(token) || OTHER_ROLES.has(token)) return token;
    // A focusable element cannot give up its role.
    if (token === "none" || token === "presentation") return CONTROL_ROLES.has(implicit) ? implicit : "generic";
  }
  return implicit;
});

/** @param {Element} element */
function implicitRole(element) {
  const tag = element.localName;
  if (element instanceof HTMLInputElement) {
    if (element.list && element.type !== "range") return "combobox";
    return INPUT_ROLES[element.type] ?? "textbox";
  }
  if (element instanceof HTMLSelectElement) {
    const showsSeveralRows = element.size > 1 || (element.multiple && element.size !== 1);
    return showsSeveralRows ? "listbox" : "combobox";
  }
  if (isEditingHost(element) || hasEditContext(element)) return "textbox";
  switch (tag) {
    case "a":
    case "area":
      return element.hasAttribute("href") ? "link" : "generic";
    case "img":
      return element.getAttribute("alt") === "" && !hasAuthorName(element) ? "generic" : "image";
    case "svg":
      return hasAuthorName(element) || element.querySelector(":scope > title") ? "image" : "generic";
    case "section":
      return hasAuthorName(element) ? "region" : "generic";
    case "header":
    case "footer":
      if (element.parentElement?.closest("article, aside, main, nav, section, [role=main]")) return "generic";
      return tag === "header" ? "banner" : "contentinfo";
    case "td":
      return element.closest("table")?.matches("[role=grid], [role=treegrid]") ? "gridcell" : "cell";
    case "th":
      return headerRole(element);
    default:
      return TAG_ROLES[tag] ?? "generic";
  }
}

/** @param {Element} header */
function headerRole(header) {
  const scope = header.getAttribute("scope");
  if (scope) return scope.startsWith("row") ? "rowheader" : "columnheader";
  const cells = Array.from(header.parentElement?.children ?? []);
  return cells.some((cell) => cell.localName === "td" && cell.hasChildNodes()) ? "rowheader" : "columnheader";
}
