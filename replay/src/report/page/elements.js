// Gives the selector of the element that the reader points at, on a screenshot or in the list of elements.
const reportElements = (() => {
  /**
   * @typedef {object} ListedElement
   * @property {number} depth
   * @property {string} line
   * @property {{x: number, y: number, width: number, height: number}} bounds
   * @property {boolean} [hittable]
   * @property {string} selector
   * @property {boolean} [unchecked]
   */
  /** @typedef {{viewport: {width: number, height: number}, elements: ListedElement[], omitted: number}} Listing */
  /** @typedef {{figure: HTMLElement, listing: Listing}} ListedScreen */
  /** @typedef {{screen: ListedScreen, element: ListedElement}} PickedElement */

  /** @param {string} id */
  const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
  const selector = byId("selector");
  const copyButton = /** @type {HTMLElement} */ (selector.nextElementSibling);
  const list = byId("element-list");
  const filter = /** @type {HTMLInputElement} */ (byId("element-filter"));
  const highlight = Object.assign(document.createElement("span"), { className: "highlight" });

  /** @type {ListedScreen[]} */
  let screens = [];
  /** The screen whose elements the list shows. @type {ListedScreen | undefined} */
  let listedScreen;
  /** What the reader clicked. It shows whenever they point at nothing else. @type {PickedElement | undefined} */
  let kept;

  /** @param {PickedElement | undefined} picked */
  function display(picked) {
    selector.textContent = picked?.element.selector ?? "";
    copyButton.hidden = !picked;
    copyButton.textContent = "Copy";
    byId("picked").classList.toggle("unchecked", picked?.element.unchecked === true);
    highlight.remove();
    if (!picked) return;
    const { bounds } = picked.element;
    const { viewport } = picked.screen.listing;
    highlight.style.left = `${(bounds.x / viewport.width) * 100}%`;
    highlight.style.top = `${(bounds.y / viewport.height) * 100}%`;
    highlight.style.width = `${(bounds.width / viewport.width) * 100}%`;
    highlight.style.height = `${(bounds.height / viewport.height) * 100}%`;
    picked.screen.figure.querySelector(".picture")?.append(highlight);
  }

  /** @param {PickedElement | undefined} picked */
  function keep(picked) {
    kept = picked;
    display(picked);
    if (picked && picked.screen !== listedScreen) fillList(picked.screen);
    else markKeptRow();
  }

  /** Returns the smallest element under the pointer, and prefers one that is not covered. @param {MouseEvent} event */
  function pickOnPicture(event) {
    const picture = /** @type {Element} */ (event.target).closest(".picture");
    const screen = screens.find((candidate) => candidate.figure.contains(picture));
    if (!picture || !screen) return undefined;
    const box = picture.getBoundingClientRect();
    const x = ((event.clientX - box.left) / box.width) * screen.listing.viewport.width;
    const y = ((event.clientY - box.top) / box.height) * screen.listing.viewport.height;
    const under = screen.listing.elements.filter(
      ({ bounds }) => x >= bounds.x && x < bounds.x + bounds.width && y >= bounds.y && y < bounds.y + bounds.height,
    );
    const uncovered = under.filter((element) => element.hittable);
    /** @param {ListedElement} element */
    const area = (element) => element.bounds.width * element.bounds.height;
    // Of two with the same size, the inner one is later.
    const element = (uncovered.length > 0 ? uncovered : under).sort((one, other) => area(other) - area(one)).at(-1);
    return element && { screen, element };
  }

  /** @param {Event} event */
  function pickInList(event) {
    const row = /** @type {Element} */ (event.target).closest("button");
    if (!row || !listedScreen) return undefined;
    return { screen: listedScreen, element: listedScreen.listing.elements[Number(row.value)] };
  }

  /** @param {ListedScreen | undefined} screen */
  function fillList(screen) {
    listedScreen = screen;
    if (byId("elements").hidden) return;
    const wanted = filter.value.toLowerCase();
    const rows = [];
    for (const [index, element] of screen?.listing.elements.entries() ?? []) {
      if (!`${element.line} ${element.selector}`.toLowerCase().includes(wanted)) continue;
      const row = document.createElement("button");
      row.value = String(index);
      row.textContent = element.line;
      row.tabIndex = rows.length === 0 ? 0 : -1;
      row.classList.toggle("out-of-view", !element.hittable);
      row.style.setProperty("--depth", wanted ? "0" : String(element.depth));
      rows.push(row);
    }
    list.replaceChildren(...rows);
    byId("elements-note").textContent = noteOn(screen);
    markKeptRow();
  }

  /** @param {ListedScreen | undefined} screen */
  function noteOn(screen) {
    if (!screen) return "This step has no screen.";
    const note = `${screen.figure.dataset.side} the step. Grey elements are covered or out of view.`;
    return screen.listing.omitted > 0 ? `${note} ${screen.listing.omitted} more are not listed.` : note;
  }

  function markKeptRow() {
    list.querySelector("[aria-current]")?.removeAttribute("aria-current");
    if (!kept || kept.screen !== listedScreen) return;
    const index = kept.screen.listing.elements.indexOf(kept.element);
    const row = /** @type {HTMLElement | null} */ (list.querySelector(`[value="${index}"]`));
    if (row) reportLists.makeCurrent(list, row, "true");
  }

  /** Lists the last screen that is in view, or else the last. */
  function refresh() {
    const inView = screens.findLast((screen) => screen.figure.offsetParent !== null);
    const isKeptInView = kept?.screen.figure.offsetParent;
    fillList(isKeptInView ? kept?.screen : (inView ?? screens.at(-1)));
  }

  byId("screens").addEventListener("mousemove", (event) => display(pickOnPicture(event) ?? kept));
  byId("screens").addEventListener("mouseleave", () => display(kept));
  byId("screens").addEventListener("click", (event) => keep(pickOnPicture(event) ?? kept));
  list.addEventListener("mouseover", (event) => display(pickInList(event) ?? kept));
  list.addEventListener("mouseleave", () => display(kept));
  list.addEventListener("click", (event) => keep(pickInList(event)));
  list.addEventListener("focusin", (event) => keep(pickInList(event)));
  list.addEventListener("keydown", (event) => {
    const rows = [...list.querySelectorAll("button")];
    reportLists.rowForKey(event, rows, /** @type {HTMLButtonElement} */ (event.target))?.focus();
  });
  filter.addEventListener("input", () => fillList(listedScreen));

  return {
    refresh,

    /** Loads the elements of a step's screens. One whose file is missing is left out. @param {Element} markup */
    async load(markup) {
      const figures = /** @type {HTMLElement[]} */ ([...markup.querySelectorAll("[data-elements]")]);
      const loads = figures.map(async (figure) => {
        const listing = /** @type {Listing} */ (await reportData.load(figure.dataset.elements ?? ""));
        return { figure, listing };
      });
      const results = await Promise.allSettled(loads);
      return results.flatMap((result) => (result.status === "fulfilled" ? [result.value] : []));
    },

    /** @param {ListedScreen[]} loaded */
    use(loaded) {
      screens = loaded;
      keep(undefined);
    },
  };
})();
