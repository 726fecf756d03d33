// Gets an element ready for input, and makes sure that a click lands on it and on nothing else.

/** Where in a box to try, as fractions of its size. */
const SPOTS = [[0.5, 0.5], [0.15, 0.5], [0.85, 0.5], [0.5, 0.15], [0.5, 0.85]];
/** Where on an outline to try, as fractions of its length. */
const OUTLINE_SPOTS = [0.5, 0.3, 0.7, 0.1, 0.9];

/**
 * @param {Box} box
 * @param {{innerWidth: number, innerHeight: number}} view
 */
function visiblePart({ x, y, width, height }, { innerWidth, innerHeight } = window) {
  const [left, top] = [Math.max(x, 0), Math.max(y, 0)];
  const [right, bottom] = [Math.min(x + width, innerWidth), Math.min(y + height, innerHeight)];
  return right - left >= 1 && bottom - top >= 1 ? { x: left, y: top, width: right - left, height: bottom - top } : undefined;
}

/** A styled checkbox is hidden and its label shown, and an editor shows its own drawing. @param {Element} element */
function standInsFor(element) {
  const widget = widgetOf(element);
  return [element, ...labelsOf(element), ...(widget ? [widget] : [])];
}

/**
 * Whether the hit is a see-through native control that the page has laid over the target, to do its work.
 * @param {Element} target
 * @param {Element} hit
 */
function isClearControlOver(target, hit) {
  if (!hit.matches("input, select") || Number(lookOf(hit).style.opacity) > 0.05) return false;
  const holder = /** @type {HTMLElement} */ (hit).offsetParent;
  if (!holder || holder === document.body || !encloses(holder, target)) return false;
  const controls = Array.from(holder.querySelectorAll("a[href], button, input, select, textarea"));
  return controls.every((control) => control === hit || encloses(control, target) || encloses(target, control));
}

/**
 * Whether the target is a caption that lets the pointer through to what it is drawn on. A control that ignores the
 * pointer is disabled instead.
 * @param {Element} target
 * @param {Element} hit
 * @param {{x: number, y: number}} point
 */
function isCaptionOn(target, hit, { x, y }) {
  if (lookOf(target).style.pointerEvents !== "none" || hit === document.body || hit === document.documentElement) return false;
  for (let element = /** @type {Element | null} */ (target); element && !encloses(element, hit); element = renderedParent(element)) {
    if (CONTROL_ROLES.has(roleOf(element)) || listensForTaps(element)) return false;
  }
  // An animation changes the style with no change that the page could observe.
  const solid = target.animate({ pointerEvents: "auto" }, { fill: "forwards" });
  const isOnTop = encloses(target, elementAt(x, y));
  solid.cancel();
  return isOnTop;
}

/**
 * @param {Element} target
 * @param {Element | null} hit
 * @param {{x: number, y: number}} point
 */
function isHitOn(target, hit, point) {
  if (encloses(target, hit) || standInsFor(target).some((standIn) => encloses(standIn, hit))) return true;
  if (hit && (isClearControlOver(target, hit) || isCaptionOn(target, hit, point))) return true;
  // Text inside a control often lets clicks through to it, or lies under its ripple.
  const control = target.parentElement?.closest("a[href], button, label, summary, [role=button]");
  return Boolean(control && encloses(control, hit)) || (hit !== null && shadowOf(hit) !== undefined && encloses(hit, target) && !shadowOf(hit)?.firstElementChild);
}

/** An element with `display: contents` has no box, so its content is measured. @param {Element} element */
function shapeOf(element) {
  if (element.getClientRects().length > 0 || getComputedStyle(element).display !== "contents") return element;
  const content = document.createRange();
  content.selectNodeContents(element);
  return content;
}

/** Points on the outline of an SVG shape, whose box may be mostly empty. The middle one comes first. @param {Element} element */
function* outlinePoints(element) {
  const toScreen = element instanceof SVGGeometryElement ? element.getScreenCTM() : null;
  if (!(element instanceof SVGGeometryElement) || !toScreen) return;
  for (const share of OUTLINE_SPOTS) {
    const { x, y } = element.getPointAtLength(element.getTotalLength() * share).matrixTransform(toScreen);
    yield { x: Math.round(x), y: Math.round(y) };
  }
}

/** The points at which a tap is tried, best first. @param {Element} element */
function* candidatePoints(element) {
  const boxes = standInsFor(element).flatMap((standIn) => Array.from(shapeOf(standIn).getClientRects()).slice(0, 3));
  const parts = boxes.flatMap((box) => visiblePart(box) ?? []);
  for (const part of parts) {
    for (const [across, down] of SPOTS) {
      yield { x: Math.floor(part.x + part.width * across), y: Math.floor(part.y + part.height * down) };
    }
  }
  if (parts.length === 0 || !(element instanceof SVGElement)) return;
  const shapes = [element, ...Array.from(element.querySelectorAll("path, line, polyline")).slice(0, 3)];
  for (const shape of shapes) yield* outlinePoints(shape);
}

/** @param {Element} element */
function reachablePoint(element) {
  /** @type {Element | null} */
  let cover = null;
  for (const point of candidatePoints(element)) {
    const hit = elementAt(point.x, point.y);
    if (isHitOn(element, hit, point)) return { point, cover: null };
    cover ??= hit;
  }
  return { point: undefined, cover };
}

/** @param {Element} cover */
function describeCover(cover) {
  const element = cover.closest("dialog, [role], header, nav, aside, [id]:not(body, html, #root, #app)") ?? cover;
  const role = roleOf(element);
  const name = (nameOf(element, role) || squeeze(/** @type {HTMLElement} */ (element).innerText ?? "")).slice(0, 60);
  const id = element.getAttribute("id");
  const mark = id ? `#${id}` : element.classList.length > 0 ? `.${element.classList[0]}` : "";
  return `${role === "generic" ? element.localName : role}${mark}${name ? ` "${name}"` : ""}`;
}

/** The element that the coming click is meant for. */
const guard = { target: /** @type {Element | null} */ (null), missed: false };

for (const type of ["pointerdown", "mousedown", "pointerup", "mouseup", "click"]) {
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
  listenOnWindow(type, swallowMisses, { capture: true });
}

/** @param {number} index */
api.guard = (index) => {
  Object.assign(guard, { target: listed.elements[index], missed: false });
};

/** Ends the guard, and says whether it swallowed the click. */
api.missed = () => {
  const { missed } = guard;
  Object.assign(guard, { target: null, missed: false });
  return missed;
};

/** An aim that fails must leave the page as it was, since a replay does not repeat it. @param {Element} element */
function rememberScrolling(element) {
  const places = [];
  for (let holder = renderedParent(element); holder; holder = renderedParent(holder)) {
    places.push({ holder, left: holder.scrollLeft, top: holder.scrollTop });
  }
  const restore = places.map(({ holder, left, top }) => () => holder.scrollTo({ left, top, behavior: "instant" }));
  return () => restore.forEach((each) => each());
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
    if (overflows && holder !== document.body && /auto|scroll/.test(getComputedStyle(holder)[`overflow${axis}`])) return holder;
  }
  return document.scrollingElement ?? document.documentElement;
}

/** Scrolls until no frozen column, bar or drawer covers the element, and says whether there is such a place. @param {Element} element */
function scrollToFreeSpot(element) {
  let shown = widgetOf(element) ?? element;
  // Only an element with a box can be scrolled to.
  if (shapeOf(shown) !== shown) shown = shown.firstElementChild ?? shown.parentElement ?? shown;
  for (const block of /** @type {const} */ (["center", "end", "start"])) {
    shown.scrollIntoView({ block, inline: "center", behavior: "instant" });
    const { point, cover } = reachablePoint(element);
    if (point) return true;
    if (block === "start" && isOverlay(cover, element)) return false;
  }
  const across = paneOf(shown, "X");
  const down = paneOf(shown, "Y");
  const { width, height } = shown.getBoundingClientRect();
  for (const top of down.scrollHeight > down.clientHeight ? SHIFTS : [0]) {
    for (const left of across.scrollWidth > across.clientWidth ? SHIFTS : [0]) {
      shown.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
      across.scrollBy({ left: -left * (across.clientWidth - width), behavior: "instant" });
      down.scrollBy({ top: -top * (down.clientHeight - height), behavior: "instant" });
      if (reachablePoint(element).point) return true;
    }
  }
  return false;
}

/** A point at which the pointer rests on the page itself: on no control, and in nothing that floats above it. */
api.freeSpot = () => {
  const isPlain = (/** @type {Element} */ element) =>
    !CONTROL_ROLES.has(roleOf(element)) && !element.matches("nav, [role=menu], [role=tooltip], [aria-haspopup], [title], iframe") && !/fixed|absolute|sticky/.test(getComputedStyle(element).position);
  const points = [0.98, 0.5, 0.02, 0.75, 0.25].flatMap((down) => [0.02, 0.5, 0.98].map((across) => ({ x: Math.floor(innerWidth * across), y: Math.floor(innerHeight * down) })));
  const faultsAt = (/** @type {{x: number, y: number}} */ { x, y }) => {
    let faults = 0;
    for (let element = elementAt(x, y); element; element = renderedParent(element)) {
      if (!isPlain(element)) faults += element.matches(":hover") ? 2 : 1;
    }
    return faults;
  };
  return points.reduce((best, point) => (faultsAt(point) < faultsAt(best) ? point : best));
};

/** @param {Element} element */
function placeOf(element) {
  const { x, y, width, height } = shapeOf(element).getBoundingClientRect();
  return `${Math.round(x)} ${Math.round(y)} ${Math.ceil(width)} ${Math.ceil(height)}`;
}

/**
 * @param {number} index
 * @param {string} observedPlace Where the element was when the page was read, which saves waiting a frame.
 */
api.aim = async (index, observedPlace) => {
  const element = listed.elements[index];
  const isStale = () => !element?.isConnected || (listed.texts[index] !== "" && listed.texts[index] !== identityOf(element));
  if (isStale()) return { status: "stale" };
  const box = shapeOf(element).getBoundingClientRect();
  const isCutOff = box.height < innerHeight && (box.top < 0 || box.bottom > innerHeight);
  let place = observedPlace;
  if (isCutOff || !reachablePoint(element).point) {
    const restoreScrolling = rememberScrolling(element);
    const reached = scrollToFreeSpot(element);
    const { cover } = reachablePoint(element);
    if (!reached) {
      restoreScrolling();
      const ignoresPointer = getComputedStyle(element).pointerEvents === "none";
      if (ignoresPointer || !cover) return { status: "blocked", reason: ignoresPointer ? "ignores the pointer" : "cannot be brought into view" };
      return { status: "blocked", reason: encloses(cover, element) ? "is clipped or inert" : `is covered by ${describeCover(cover)}` };
    }
    place = "";
  }
  const isAnimated = runningAnimations().length > 0 || awaitedFrames.size > 0;
  if (isAnimated || place !== placeOf(element)) {
    await nextFrame();
    place = placeOf(element);
    if (isAnimated) await nextFrame();
    if (isStale()) return { status: "stale" };
    if (place !== placeOf(element)) return { status: "blocked", reason: "keeps moving" };
  }
  const { point, cover } = reachablePoint(element);
  return point ? { status: "ready", point } : { status: "blocked", reason: cover ? `is covered by ${describeCover(cover)}` : "left the view" };
};

/**
 * Carries a point in a frame out into this document.
 * @param {number} index
 * @param {{x: number, y: number}} inner
 */
api.aimThrough = async (index, inner) => {
  const frame = listed.elements[index];
  if (!frame?.isConnected) return { status: "stale" };
  const place = () => {
    const { x, y, scale } = frameOrigin(index);
    return { x: x + Math.round(inner.x * scale), y: y + Math.round(inner.y * scale) };
  };
  if (elementAt(place().x, place().y) !== frame) {
    frame.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
    if (elementAt(place().x, place().y) !== frame) scrollBy({ top: place().y - innerHeight / 2, behavior: "instant" });
    // The browser routes input to a frame by where it was last drawn.
    await nextFrame();
    await nextFrame();
  }
  const hit = elementAt(place().x, place().y);
  if (hit === frame) return { status: "ready", point: place() };
  return { status: "blocked", reason: hit ? `is covered by ${describeCover(hit)}` : "cannot be brought into view" };
};
