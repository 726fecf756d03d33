// Operates the controls whose own interface is not part of the page.

/** @param {Element} element */
function dispatchChangeEvents(element) {
  element.dispatchEvent(new Event("input", { bubbles: true, composed: true }));
  element.dispatchEvent(new Event("change", { bubbles: true }));
}

// React shadows `value` on each input to detect changes, so the prototype's setter is needed.
const setInputValue = /** @type {Function} */ (Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value")?.set);

/** @param {number} index */
api.focus = (index) => {
  const element = /** @type {HTMLElement} */ (listed.elements[index]);
  element.focus();
  return encloses(element, focusedElement());
};

/**
 * Chooses an option of a `select`; returns why not, if it cannot.
 * @param {number} index
 * @param {string} wanted
 */
api.select = (index, wanted) => {
  const select = /** @type {HTMLSelectElement} */ (listed.elements[index]);
  const options = Array.from(select.options);
  const label = (/** @type {HTMLOptionElement} */ option) => collapseWhitespace(option.label);
  const option =
    options.find((option) => label(option) === collapseWhitespace(wanted)) ??
    options.find((option) => option.value === wanted) ??
    options.find((option) => label(option).toLowerCase() === collapseWhitespace(wanted).toLowerCase());
  if (!option) {
    const near = options.filter((option) => label(option).toLowerCase().includes(collapseWhitespace(wanted).toLowerCase()));
    const suggested = near.length > 0 ? near : options;
    const labels = suggested.slice(0, 12).map((option) => `"${label(option)}"`);
    const introduction = near.length > 0 ? "it is a part of" : "there are";
    return `there is no option "${wanted}"; ${introduction} ${labels.join(", ")}`;
  }
  if (option.matches(":disabled")) return `the option "${label(option)}" is disabled`;
  select.focus();
  option.selected = true;
  dispatchChangeEvents(select);
  return null;
};

/**
 * Scrolls what holds the element, or else the page or its largest scrolling part. Says whether anything moved.
 * @param {number | null} index
 * @param {number} left
 * @param {number} top
 */
api.scroll = (index, left, top) => {
  const tryScroll = (/** @type {Element} */ element) => {
    const before = element.scrollLeft + element.scrollTop;
    element.scrollBy({ left, top, behavior: "instant" });
    return element.scrollLeft + element.scrollTop !== before;
  };
  const scrolls = (/** @type {Element} */ element) => /auto|scroll/.test(getComputedStyle(element).overflow);
  const area = (/** @type {Element} */ element) => element.clientWidth * element.clientHeight;
  const page = document.scrollingElement ?? document.documentElement;
  if (index === null) {
    const minArea = (innerWidth * innerHeight) / 4;
    const panes = listed.elements.filter((element) => scrolls(element) && area(element) > minArea);
    panes.sort((a, b) => area(b) - area(a));
    for (const scroller of [page, ...panes]) {
      if (tryScroll(scroller)) return true;
    }
    return false;
  }
  for (let element = /** @type {Element | null} */ (listed.elements[index]); element; element = renderedParent(element)) {
    const overflows = element.scrollHeight > element.clientHeight || element.scrollWidth > element.clientWidth;
    if (scrolls(element) && overflows && element !== document.body) return tryScroll(element);
  }
  return tryScroll(page);
};
