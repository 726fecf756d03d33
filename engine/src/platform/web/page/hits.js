// Hit testing: finds a point at which the pointer reaches an element, or what covers it.

/** Where in a box to try, as fractions of its size. */
const BOX_POINTS = [[0.5, 0.5], [0.15, 0.5], [0.85, 0.5], [0.5, 0.15], [0.5, 0.85]];
/** Where on an outline to try, as fractions of its length. */
const OUTLINE_POINTS = [0.5, 0.3, 0.7, 0.1, 0.9];

/**
 * @param {Box} box
 * @param {{innerWidth: number, innerHeight: number}} view
 */
function visiblePart({ x, y, width, height }, { innerWidth, innerHeight } = window) {
  const left = Math.max(x, 0);
  const top = Math.max(y, 0);
  const right = Math.min(x + width, innerWidth);
  const bottom = Math.min(y + height, innerHeight);
  const isVisible = right - left >= 1 && bottom - top >= 1;
  return isVisible ? { x: left, y: top, width: right - left, height: bottom - top } : undefined;
}

/**
 * The element, and those that take a tap in its place: a styled checkbox is hidden and its label shown, and an editor
 * shows its own drawing.
 * @param {Element} element
 */
function standInsFor(element) {
  const widget = widgetOf(element);
  const standIns = [element, ...labelsOf(element)];
  if (widget) standIns.push(widget);
  return standIns;
}

/**
 * Whether the hit is a transparent native control that the page has laid over the target, to take its input.
 * @param {Element} target
 * @param {Element} hit
 */
function isTransparentControlOver(target, hit) {
  if (!hit.matches("input, select") || Number(styleOf(hit).style.opacity) > 0.05) return false;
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
  if (styleOf(target).style.pointerEvents !== "none") return false;
  if (hit === document.body || hit === document.documentElement) return false;
  let holder = /** @type {Element | null} */ (target);
  for (; holder && !encloses(holder, hit); holder = renderedParent(holder)) {
    if (CONTROL_ROLES.has(roleOf(holder)) || listensForTaps(holder)) return false;
  }
  // A dialog may turn the pointer off for the whole page. The test below is too slow to run on all that lies behind it.
  const isOutsideDialog = holder === document.body && styleOf(holder).style.pointerEvents === "none";
  const readsWholePage = memoization.isOn;
  if (isOutsideDialog && readsWholePage) return false;
  // An animation overrides the style without a mutation that the page could observe.
  const override = target.animate({ pointerEvents: "auto" }, { fill: "forwards" });
  const isOnTop = encloses(target, elementAt(x, y));
  override.cancel();
  return isOnTop;
}

/**
 * @param {Element} target
 * @param {Element | null} hit
 * @param {{x: number, y: number}} point
 */
function isHitOn(target, hit, point) {
  if (encloses(target, hit) || standInsFor(target).some((standIn) => encloses(standIn, hit))) return true;
  if (!hit) return false;
  if (isTransparentControlOver(target, hit) || isCaptionOn(target, hit, point)) return true;
  // Text inside a control often lets clicks through to it, or lies under its ripple.
  const control = target.parentElement?.closest("a[href], button, label, summary, [role=button]");
  if (control && encloses(control, hit)) return true;
  const root = shadowOf(hit);
  return root !== undefined && encloses(hit, target) && !root.firstElementChild;
}

/** An element with `display: contents` has no box, so its content is measured. @param {Element} element */
function shapeOf(element) {
  if (element.getClientRects().length > 0 || getComputedStyle(element).display !== "contents") return element;
  const content = document.createRange();
  content.selectNodeContents(element);
  return content;
}

/**
 * Points on the outline of an SVG shape, whose box may be mostly empty. The middle one comes first.
 * @param {Element} element
 */
function* outlinePoints(element) {
  if (!(element instanceof SVGGeometryElement)) return;
  const toScreen = element.getScreenCTM();
  if (!toScreen) return;
  for (const share of OUTLINE_POINTS) {
    const { x, y } = element.getPointAtLength(element.getTotalLength() * share).matrixTransform(toScreen);
    yield { x: Math.round(x), y: Math.round(y) };
  }
}

/** The points at which a tap is tried, best first. @param {Element} element */
function* candidatePoints(element) {
  const boxes = standInsFor(element).flatMap((standIn) => Array.from(shapeOf(standIn).getClientRects()).slice(0, 3));
  const parts = boxes.flatMap((box) => visiblePart(box) ?? []);
  for (const part of parts) {
    for (const [across, down] of BOX_POINTS) {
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

/**
 * Whether the hit is part of a layer, such as a backdrop, that spans the viewport and leaves `covered` out.
 * @param {Element | null} hit
 * @param {Element} covered
 */
function isOverlay(hit, covered) {
  for (let layer = hit; layer && !encloses(layer, covered); layer = renderedParent(layer)) {
    const box = layer.getBoundingClientRect();
    if (layer.matches(":modal") || box.width * box.height >= 0.8 * innerWidth * innerHeight) return true;
  }
  return false;
}
