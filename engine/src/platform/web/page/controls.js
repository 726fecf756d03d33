// Works the controls whose own interface is not part of the page.

/** @param {Element} element */
function announceChange(element) {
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
  const label = (/** @type {HTMLOptionElement} */ option) => squeeze(option.label);
  const option =
    options.find((option) => label(option) === squeeze(wanted)) ??
    options.find((option) => option.value === wanted) ??
    options.find((option) => label(option).toLowerCase() === squeeze(wanted).toLowerCase());
  if (!option) {
    const near = options.filter((it) => label(it).toLowerCase().includes(squeeze(wanted).toLowerCase()));
    const named = (near.length > 0 ? near : options).slice(0, 12).map((it) => `"${label(it)}"`).join(", ");
    return `there is no option "${wanted}"; ${near.length > 0 ? "it is a part of" : "there are"} ${named}`;
  }
  if (option.matches(":disabled")) return `the option "${label(option)}" is disabled`;
  select.focus();
  option.selected = true;
  announceChange(select);
  return null;
};

/**
 * Scrolls what holds the element, or else the page or its largest scrolling part. Says whether anything moved.
 * @param {number | null} index
 * @param {number} left
 * @param {number} top
 */
api.scroll = (index, left, top) => {
  const moves = (/** @type {Element} */ element) => {
    const before = element.scrollLeft + element.scrollTop;
    element.scrollBy({ left, top, behavior: "instant" });
    return element.scrollLeft + element.scrollTop !== before;
  };
  const scrolls = (/** @type {Element} */ element) => /auto|scroll/.test(getComputedStyle(element).overflow);
  const area = (/** @type {Element} */ element) => element.clientWidth * element.clientHeight;
  const page = document.scrollingElement ?? document.documentElement;
  if (index === null) {
    const parts = listed.elements.filter((it) => scrolls(it) && area(it) > (innerWidth * innerHeight) / 4);
    return [page, ...parts.sort((a, b) => area(b) - area(a))].some(moves);
  }
  for (let element = /** @type {Element | null} */ (listed.elements[index]); element; element = renderedParent(element)) {
    const overflows = element.scrollHeight > element.clientHeight || element.scrollWidth > element.clientWidth;
    if (scrolls(element) && overflows && element !== document.body) return moves(element);
  }
  return moves(page);
};
