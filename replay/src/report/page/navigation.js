// Chooses the current step, and keeps the address, the history, the focus and the videos in line with it.
(() => {
  /**
   * What a history entry remembers. The browser's own scroll position is of no use, since a step loads later.
   * @typedef {object} ReadingPlace
   * @property {string} step The current step's URL fragment.
   * @property {number} scrollY
   * @property {number} focus The position of the focused link among those outside the list of steps, or -1.
   * @property {number[]} openRequests
   */

  /** Browsers limit how often the history may be written, so a place is saved once the reader pauses. */
  const SAVE_DELAY_MS = 250;

  const list = /** @type {HTMLElement} */ (document.querySelector(".steps"));
  const links = [...list.querySelectorAll("a")];
  const linksByHash = new Map(links.map((link) => [link.hash, link]));
  const timeline = /** @type {HTMLElement} */ (document.getElementById("timeline"));
  /** @type {HTMLAnchorElement | undefined} */
  let current;
  /** Settles once the current step is on the page. */
  let shown = Promise.resolve();
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let saveTimer;

  const requests = () => [...timeline.querySelectorAll("details")];
  const otherLinks = () => /** @type {HTMLElement[]} */ ([...document.querySelectorAll("a[href]:not(.steps a)")]);

  /** @param {HTMLAnchorElement} link */
  function show(link) {
    if (link === current) return;
    current = link;
    reportLists.makeCurrent(list, link, "step");
    if (list.contains(document.activeElement)) link.focus({ preventScroll: true });
    reportVideos.highlight(link.dataset.surface);
    shown = reportDetail.show(link.hash.slice(1));
  }

  /** @param {HTMLAnchorElement} link */
  function select(link) {
    show(link);
    reportVideos.seek(Number(link.dataset.end));
  }

  /** Goes to the step or the section that a URL fragment names. @param {string} hash */
  async function goTo(hash) {
    const link = linksByHash.get(hash);
    if (link) select(link);
    await shown;
    if (link) {
      const { top } = timeline.getBoundingClientRect();
      const isInView = top >= 0 && top < innerHeight / 2;
      if (!isInView && !list.contains(document.activeElement)) timeline.scrollIntoView();
      if (link === current) link.focus({ preventScroll: true });
      return;
    }
    const section = document.getElementById(hash.slice(1));
    section?.scrollIntoView();
    (section === timeline ? current : section)?.focus({ preventScroll: true });
  }

  function savePlace() {
    clearTimeout(saveTimer);
    /** @type {ReadingPlace} */
    const place = {
      step: current?.hash ?? "",
      scrollY,
      focus: otherLinks().findIndex((link) => link === document.activeElement),
      openRequests: requests().flatMap((request, index) => (request.open ? [index] : [])),
    };
    // The address follows the current step if it named one, or nothing while the reader moved on.
    const followsStep = linksByHash.has(location.hash) || (!location.hash && !current?.hasAttribute("data-opens"));
    history.replaceState(place, "", followsStep ? place.step : location.href);
  }

  function savePlaceSoon() {
    clearTimeout(saveTimer);
    saveTimer = setTimeout(savePlace, SAVE_DELAY_MS);
  }

  /** Shows what the current history entry remembers, or else what its address names. */
  async function restorePlace() {
    clearTimeout(saveTimer);
    const place = /** @type {ReadingPlace | null} */ (history.state);
    const link = linksByHash.get(place?.step ?? location.hash) ?? current ?? links.find((link) => "opens" in link.dataset);
    if (link) select(link);
    if (!place && location.hash) return goTo(location.hash);
    await shown;
    if (place) {
      requests().forEach((request, index) => (request.open = place.openRequests.includes(index)));
      scrollTo(0, place.scrollY);
    }
    // Where the findings come first, the arrow keys should still scroll through them.
    const { top, bottom } = timeline.getBoundingClientRect();
    const stepInView = top < innerHeight / 2 && bottom > 0 ? current : undefined;
    (otherLinks()[place?.focus ?? -1] ?? stepInView)?.focus({ preventScroll: true });
  }

  document.addEventListener("click", (event) => {
    const hash = /** @type {Element} */ (event.target).closest('a[href^="#"]')?.getAttribute("href");
    if (!hash || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    savePlace();
    if (hash !== location.hash || !list.contains(/** @type {Node} */ (event.target))) history.pushState(null, "", hash);
    goTo(hash).then(savePlaceSoon);
  });

  list.addEventListener("keydown", (event) => {
    const next = reportLists.rowForKey(event, links, current);
    if (!next) return;
    select(next);
    savePlaceSoon();
  });

  // These work wherever the focus is, and bring it back to the list.
  document.addEventListener("keydown", (event) => {
    const offset = { j: 1, k: -1 }[event.key];
    const isForSomethingElse = /** @type {Element} */ (event.target).closest('input[type="search"], dialog');
    if (!offset || !current || isForSomethingElse || event.altKey || event.ctrlKey || event.metaKey) return;
    const next = links[links.indexOf(current) + offset] ?? current;
    select(next);
    next.focus({ preventScroll: true });
    savePlaceSoon();
  });

  reportVideos.listen((ms) => {
    const link = links.findLast((link) => Number(link.dataset.start) <= ms);
    if (!link || link === current) return;
    show(link);
    savePlaceSoon();
  });

  history.scrollRestoration = "manual";
  addEventListener("popstate", restorePlace);
  addEventListener("scroll", savePlaceSoon);
  timeline.addEventListener("toggle", savePlaceSoon, { capture: true });
  restorePlace();
})();
