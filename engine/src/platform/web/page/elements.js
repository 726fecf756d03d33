// Describes one element of a snapshot: its state, its form field and where it leads.

const MAX_OPTIONS = 300;

/** @param {Element} element */
function isDisabled(element) {
  return element.matches(":disabled") || element.closest('[aria-disabled="true"]') !== null;
}

/**
 * @param {Element} element
 * @param {string} name
 */
function ariaFlag(element, name) {
  const value = element.getAttribute(name);
  if (value === "true") return true;
  if (value === "false" || value === "mixed") return false;
  return undefined;
}

/** @param {Element} element */
function checkedOf(element) {
  const isToggle = element instanceof HTMLInputElement && (element.type === "checkbox" || element.type === "radio");
  return isToggle ? element.checked : (ariaFlag(element, "aria-checked") ?? ariaFlag(element, "aria-pressed"));
}

/** @param {Element} element */
function fieldOf(element) {
  if (!element.matches("input, textarea, select, button")) return undefined;
  const control = /** @type {HTMLInputElement} */ (element);
  if (element.localName === "button" && !control.form) return undefined;
  const attribute = (/** @type {string} */ name) => element.getAttribute(name) ?? undefined;
  const options = element instanceof HTMLSelectElement ? Array.from(element.options).slice(0, MAX_OPTIONS) : undefined;
  return {
    type: options ? "select" : control.type,
    name: attribute("name"),
    placeholder: withoutIcons(attribute("placeholder") ?? "") || undefined,
    autocomplete: attribute("autocomplete"),
    required: control.required || ariaFlag(element, "aria-required"),
    pattern: attribute("pattern"),
    accept: attribute("accept"),
    min: attribute("min"),
    max: attribute("max"),
    step: attribute("step"),
    minLength: control.minLength >= 0 ? control.minLength : undefined,
    maxLength: control.maxLength >= 0 ? control.maxLength : undefined,
    options: options?.filter((option) => !option.disabled).map((option) => collapseWhitespace(option.label)),
  };
}

/** @param {Element} element */
function takesText(element) {
  if (element instanceof HTMLInputElement) return !element.readOnly && !isButtonLike(element);
  if (element instanceof HTMLTextAreaElement) return !element.readOnly;
  return isEditingHost(element) || hasEditContext(element);
}

/** @param {Element} element */
function destinationOf(element) {
  const written =
    element instanceof HTMLFormElement
      ? (element.getAttribute("action") ?? "")
      : (element.getAttribute("formaction") ?? element.getAttribute("href"));
  if (written === null) return undefined;
  const url = URL.parse(written, document.baseURI)?.href ?? written;
  return url.slice(0, MAX_NAME_LENGTH);
}

/**
 * @param {Entry} entry
 * @param {number} depth
 * @param {boolean} inline
 * @param {Element | null} focused
 */
function describeEntry({ element, role, text, clickable, scrollable, ticking, truncated }, depth, inline, focused) {
  const box = shapeOf(element).getBoundingClientRect();
  const isNamed = role !== "generic" || clickable || element.hasAttribute("aria-label") || LANDMARK_TAGS.has(element.localName);
  const details = element.localName === "summary" ? element.parentElement : null;
  const name = isNamed ? nameOf(element, role) : "";
  const field = clickable || role === "button" ? fieldOf(element) : undefined;
  const placeholder = (field && element.getAttribute("placeholder")) ?? "";
  const hasIcons = [name, text, placeholder].some((written) => withoutIcons(written) !== written);
  return {
    depth,
    role: role === "generic" && text ? "text" : role,
    id: element.getAttribute("id") ?? undefined,
    testId: element.getAttribute("data-testid") ?? undefined,
    label: readableName(element, name) || undefined,
    text: withoutIcons(text) || undefined,
    withIcons: hasIcons ? { label: name, text, placeholder } : undefined,
    value: role === "generic" ? undefined : valueOf(element, role)?.slice(0, 10 * MAX_TEXT_LENGTH),
    bounds: { x: Math.round(box.x), y: Math.round(box.y), width: Math.ceil(box.width), height: Math.ceil(box.height) },
    enabled: !clickable || !isDisabled(element),
    hittable: false,
    focused: element === focused || undefined,
    scrollable: scrollable || undefined,
    secure: isSecure(element) || undefined,
    clickable: clickable || undefined,
    focusable: (clickable && /** @type {HTMLElement} */ (element).tabIndex >= 0) || undefined,
    editable: takesText(element) || undefined,
    checked: checkedOf(element),
    expanded: details instanceof HTMLDetailsElement ? details.open : ariaFlag(element, "aria-expanded"),
    selected: (element instanceof HTMLOptionElement ? element.selected : ariaFlag(element, "aria-selected")) || undefined,
    ticking: ticking || undefined,
    inline: inline || undefined,
    class: element.localName,
    href: role === "link" || role === "form" || role === "button" ? destinationOf(element) : undefined,
    field,
    css: reading.matched.get(element),
    truncated: truncated || undefined,
  };
}

/** @typedef {ReturnType<typeof describeEntry>} Described */
