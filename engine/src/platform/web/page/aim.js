// Gets an element ready for input, and makes sure that a click lands on it and on nothing else.

/** @param {Element} cover */
function describeCover(cover) {
  const element = cover.closest("dialog, [role], header, nav, aside, [id]:not(body, html, #root, #app)") ?? cover;
  const role = roleOf(element);
  const fullName = nameOf(element, role) || collapseWhitespace(/** @type {HTMLElement} */ (element).innerText ?? "");
  const name = withoutIcons(fullName).slice(0, 60);
  const id = element.getAttribute("id");
  let description = role === "generic" ? element.localName : role;
  if (id) description += `#${id}`;
  else if (element.classList.length > 0) description += `.${element.classList[0]}`;
  if (name) description += ` "${name}"`;
  return description;
}

/** The element that the coming click is meant for. */
const guard = {
  /** @type {Element | null} */
  target: null,
  /** The pointer went down on something else, so the click's events are swallowed. */
  missed: false,
};

const MOUSE_EVENTS = ["pointerdown", "mousedown", "pointerup", "mouseup", "click", "dblclick", "auxclick", "contextmenu"];

for (const type of [...MOUSE_EVENTS, ...(config.hasTouch ? ["touchstart", "touchend"] : [])]) {
  const swallowMisses = (/** @type {MouseEvent} */ event) => {
    if (!event.isTrusted) return;
    if (type === "pointerdown" && guard.target) {
      const point = { x: event.clientX, y: event.clientY };
      guard.missed = !guard.target.isConnected || !isHitOn(guard.target, elementAt(point.x, point.y), point);
      guard.target = null;
    }
    if (!guard.missed) return;
    event.preventDefault();
    event.stopImmediatePropagation();
  };
  listenOnWindow(type, swallowMisses, { capture: true, passive: false });
}

/** @param {number} index */
api.guard = (index) => {
  guard.target = listed.elements[index];
  guard.missed = false;
};

/** Ends the guard, and says whether it swallowed the click. */
api.missed = () => {
  const { missed } = guard;
  guard.target = null;
  guard.missed = false;
  return missed;
};

/** An aim that fails must leave the page as it was, since a replay does not repeat it. @param {Element} element */
function rememberScrolling(element) {
  /** @type {Array<{holder: Element, left: number, top: number}>} */
  const places = [];
  for (let holder = renderedParent(element); holder; holder = renderedParent(holder)) {
    places.push({ holder, left: holder.scrollLeft, top: holder.scrollTop });
  }
  return () => {
    for (const { holder, left, top } of places) holder.scrollTo({ left, top, behavior: "instant" });
  };
}

/** How far from the middle of its pane an element is tried, as shares of the pane. Sticky bars sit at the edges. */
const SHIFTS = [0, 0.5, -0.5, 0.25, -0.25, 0.375, -0.375, 0.125, -0.125];

/**
 * The nearest ancestor that scrolls along one axis.
 * @param {Element} element
 * @param {"X" | "Y"} axis
 */
function paneOf(element, axis) {
  for (let holder = renderedParent(element); holder; holder = renderedParent(holder)) {
    const overflows = axis === "X" ? holder.scrollWidth > holder.clientWidth : holder.scrollHeight > holder.clientHeight;
    if (!overflows || holder === document.body) continue;
    if (/auto|scroll/.test(getComputedStyle(holder)[`overflow${axis}`])) return holder;
  }
  return document.scrollingElement ?? document.documentElement;
}

/**
 * Scrolls until no frozen column, bar or drawer covers the element, and says whether there is such a place.
 * @param {Element} element
 */
function scrollUntilReachable(element) {
  let shown = widgetOf(element) ?? element;
  // Only an element with a box can be scrolled to.
  if (shapeOf(shown) !== shown) shown = shown.firstElementChild ?? shown.parentElement ?? shown;
  for (const block of /** @type {const} */ (["center", "end", "start"])) {
    shown.scrollIntoView({ block, inline: "center", behavior: "instant" });
    const { point, cover } = reachablePoint(element);
    if (point) return true;
    if (block === "start" && isOverlay(cover, element)) return false;
  }
  const paneX = paneOf(shown, "X");
  const paneY = paneOf(shown, "Y");
  const { width, height } = shown.getBoundingClientRect();
  const shiftsY = paneY.scrollHeight > paneY.clientHeight ? SHIFTS : [0];
  for (const shiftY of shiftsY) {
    const shiftsX = paneX.scrollWidth > paneX.clientWidth ? SHIFTS : [0];
    for (const shiftX of shiftsX) {
      shown.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
      paneX.scrollBy({ left: -shiftX * (paneX.clientWidth - width), behavior: "instant" });
      paneY.scrollBy({ top: -shiftY * (paneY.clientHeight - height), behavior: "instant" });
      if (reachablePoint(element).point) return true;
    }
  }
  return false;
}

/**
 * Whether an element is a control, floats above the page, or may open something under the pointer.
 * @param {Element} element
 */
function mayReactToHover(element) {
  if (CONTROL_ROLES.has(roleOf(element))) return true;
  if (element.matches("nav, [role=menu], [role=tooltip], [aria-haspopup], [title], iframe")) return true;
  return /fixed|absolute|sticky/.test(getComputedStyle(element).position);
}

/** How bad a place this is to leave the pointer. @param {{x: number, y: number}} point */
function hoverPenalty({ x, y }) {
  let penalty = 0;
  for (let element = elementAt(x, y); element; element = renderedParent(element)) {
    if (mayReactToHover(element)) penalty += element.matches(":hover") ? 2 : 1;
  }
  return penalty;
}

/** A point at which the pointer rests on the page itself: on no control, and in nothing that floats above it. */
api.freeSpot = () => {
  const points = [];
  for (const down of [0.98, 0.5, 0.02, 0.75, 0.25]) {
    for (const across of [0.02, 0.5, 0.98]) {
      points.push({ x: Math.floor(innerWidth * across), y: Math.floor(innerHeight * down) });
    }
  }
  return points.reduce((best, point) => (hoverPenalty(point) < hoverPenalty(best) ? point : best));
};

/**
 * Why no scroll position lets the pointer reach the element.
 * @param {Element} element
 * @param {Element | null} cover
 */
function unreachableReason(element, cover) {
  if (getComputedStyle(element).pointerEvents === "none") return "ignores the pointer";
  if (!cover) return "cannot be brought into view";
  if (encloses(cover, element)) return "is clipped or inert";
  return `is covered by ${describeCover(cover)}`;
}

/** @param {Element} element */
function boundsKeyOf(element) {
  const { x, y, width, height } = shapeOf(element).getBoundingClientRect();
  return `${Math.round(x)} ${Math.round(y)} ${Math.ceil(width)} ${Math.ceil(height)}`;
}

/**
 * @param {number} index
 * @param {string} observedPlace Where the element was when the page was read, which saves waiting a frame.
 */
api.aim = async (index, observedPlace) => {
  const element = listed.elements[index];
  const isStale = () => {
    if (!element?.isConnected) return true;
    const identity = listed.identities[index];
    return identity !== "" && identity !== identityOf(element);
  };
  await waitForTimersOf(element);
  if (isStale()) return { status: "stale" };
  const box = shapeOf(element).getBoundingClientRect();
  const isCutOff = box.height < innerHeight && (box.top < 0 || box.bottom > innerHeight);
  let place = observedPlace;
  if (isCutOff || !reachablePoint(element).point) {
    const restoreScrolling = rememberScrolling(element);
    const reached = scrollUntilReachable(element);
    const { cover } = reachablePoint(element);
    if (!reached) {
      restoreScrolling();
      return { status: "blocked", reason: unreachableReason(element, cover) };
    }
    place = "";
  }
  const isAnimated = runningAnimations().length > 0 || awaitedFrames.size > 0;
  if (isAnimated || place !== boundsKeyOf(element)) {
    await nextFrame();
    place = boundsKeyOf(element);
    if (isAnimated) await nextFrame();
    if (isStale()) return { status: "stale" };
    if (place !== boundsKeyOf(element)) return { status: "blocked", reason: "keeps moving" };
  }
  const { point, cover } = reachablePoint(element);
  if (point) return { status: "ready", point };
  return { status: "blocked", reason: cover ? `is covered by ${describeCover(cover)}` : "left the view" };
};

/**
 * Converts a point in a frame to a point in this document, and scrolls it into view.
 * @param {number} index
 * @param {{x: number, y: number}} inner
 */
api.aimThrough = async (index, inner) => {
  const frame = listed.elements[index];
  if (!frame?.isConnected) return { status: "stale" };
  const outerPoint = () => {
    const { x, y, scale } = frameOrigin(index);
    return { x: x + Math.round(inner.x * scale), y: y + Math.round(inner.y * scale) };
  };
  const hitAtPoint = () => {
    const { x, y } = outerPoint();
    return elementAt(x, y);
  };
  if (hitAtPoint() !== frame) {
    frame.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
    if (hitAtPoint() !== frame) scrollBy({ top: outerPoint().y - innerHeight / 2, behavior: "instant" });
    // The browser routes input to a frame by where it was last drawn.
    await nextFrame();
    await nextFrame();
  }
  const hit = hitAtPoint();
  if (hit === frame) return { status: "ready", point: outerPoint() };
  return { status: "blocked", reason: hit ? `is covered by ${describeCover(hit)}` : "cannot be brought into view" };
};
