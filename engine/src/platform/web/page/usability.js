// Looks for controls that are hard or impossible to use: under an empty layer, cut off, or without a name.

const USED_CONTROLS = `a[href], button, select, textarea, input:not([type=hidden]), [role=button], [role=link], [role=tab],
  [role=menuitem], [role=checkbox], [role=switch], [role=radio], [role=combobox], [role=textbox], [role=slider]`;
const POPUPS = "dialog[open], :popover-open, [role=dialog], [role=alertdialog], [role=menu], [role=listbox]";
/** A smaller control is hidden on purpose, and stands in for a drawn one or serves screen readers. */
const MIN_CONTROL_SIDE = 6;
/** A control is cut off if no more than this share of it shows. */
const MAX_SHOWN_SHARE = 0.5;
const MAX_UNNAMED = 20;
const MAX_PATCHES = 100;

/** The controls that a person can see and is meant to use. */
function controlsInUse() {
  return visibleElements(USED_CONTROLS).filter((control) => {
    const { width, height } = control.getBoundingClientRect();
    if (Math.min(width, height) < MIN_CONTROL_SIDE || isDisabled(control)) return false;
    return control.checkVisibility({ opacityProperty: true }) && !control.closest("[aria-hidden=true]");
  });
}

/** @param {CSSStyleDeclaration} style */
function hasBackground(style) {
  const isClear = /^rgba\(.*, 0\)$|\/ 0\)$/.test(style.backgroundColor);
  return !isClear || style.backgroundImage !== "none" || style.backdropFilter !== "none";
}

/** Whether the element itself draws something, apart from its child elements. @param {Element} element */
function drawsSomething(element) {
  if (!element.checkVisibility({ opacityProperty: true })) return false;
  if (!(element instanceof HTMLElement) || element.matches("img, canvas, video, iframe, embed, object")) return true;
  if (shadowOf(element) || hasBackground(getComputedStyle(element))) return true;
  const hasText = Array.from(element.childNodes).some((node) => node instanceof Text && /\S/.test(node.data));
  const pseudoStyles = ["::before", "::after"].map((pseudo) => getComputedStyle(element, pseudo));
  return hasText || pseudoStyles.some((style) => style.content !== "none" && hasBackground(style));
}

/**
 * Whether the element or an ancestor is positioned in one of these ways.
 * @param {Element} element
 * @param {RegExp} positions
 */
function isPositioned(element, positions) {
  for (let above = /** @type {Element | null} */ (element); above; above = renderedParent(above)) {
    if (positions.test(getComputedStyle(above).position)) return true;
  }
  return false;
}

/**
 * Whether a clear layer is meant to take the tap: it is a control itself, or it closes a popup.
 * @param {Element} cover
 * @param {Element} control
 */
function isMeantToTakeTaps(cover, control) {
  if (cover.closest(`${USED_CONTROLS}, label`)) return true;
  // A layer that has faded out keeps its handler, but should have gone.
  if (!cover.checkVisibility({ opacityProperty: true })) return false;
  if (hasOwnHandler(cover) || hasReactHandler(cover)) return true;
  if (!isOverlay(cover, control)) return false;
  const isFloating = (/** @type {Element} */ popup) => isNoticeable(popup) && isPositioned(popup, /fixed|absolute/);
  return showsAnything(cover) || queryAllRoots(POPUPS).some(isFloating);
}

/**
 * Whether the cover is part of a plain patch with nothing in it. A backdrop, a spinner and a drawn checkbox are not.
 * @param {Element} cover
 * @param {Element} control
 */
function isEmptyPatch(cover, control) {
  if (control.matches("[type=checkbox], [type=radio], [type=range], [type=file], [role=slider]")) return false;
  let layer = cover;
  for (let above = renderedParent(cover); above && !encloses(above, control); above = renderedParent(above)) layer = above;
  const isPlain = layer instanceof HTMLDivElement && layer.childElementCount === 0 && !showsAnything(layer);
  const isAtWork = layer.getAnimations({ subtree: true }).length > 0 || control.closest("[aria-busy=true]");
  const isOpaque = getComputedStyle(layer).opacity === "1" && getComputedStyle(layer).backgroundColor.startsWith("rgb(");
  return isPlain && isOpaque && !isAtWork && !isOverlay(cover, control);
}

/**
 * A control in view that a tap cannot reach, although nothing of use lies over it.
 * @param {Element} control
 * @returns {Flaw[]}
 */
function coverFlaws(control) {
  const part = visiblePart(control.getBoundingClientRect());
  if (!part) return [];
  const { point, cover } = reachablePoint(control);
  if (point || !cover || encloses(cover, control)) return [];
  const root = /** @type {Document | ShadowRoot} */ (control.getRootNode());
  const stack = root.elementsFromPoint(part.x + part.width / 2, part.y + part.height / 2);
  const depth = stack.findIndex((element) => encloses(control, element));
  if (depth <= 0 || isMeantToTakeTaps(cover, control)) return [];
  const drawn = stack.slice(0, depth).filter(drawsSomething);
  if (!drawn.every((element) => isEmptyPatch(element, control))) return [];
  const pinned = /fixed|sticky/;
  const mayScrollClear = isPositioned(cover, pinned) && !isPositioned(control, pinned) && !isOverlay(cover, control);
  const pane = paneOf(control, "Y");
  if (mayScrollClear && pane.scrollHeight > pane.clientHeight) return [];
  return [flaw("covered_control", control, describeCover(cover))];
}

/**
 * A control of which an ancestor that cannot be scrolled cuts off a half or more.
 * One that is moved by a transform may belong to a carousel. One that is hidden whole may belong to a closed panel,
 * unless the rest of its form shows.
 * @param {Element} control
 * @returns {Flaw[]}
 */
function cutOffFlaws(control) {
  const isInText = styleOf(control).display === "inline" || control.localName === "textarea";
  if (isInText || control.closest("[role=tab], [role=grid], td")) return [];
  const box = control.getBoundingClientRect();
  let inner = control;
  for (let holder = renderedParent(control); holder && holder !== document.body; holder = renderedParent(holder)) {
    const innerStyle = getComputedStyle(inner);
    const style = getComputedStyle(holder);
    const mayEscape = innerStyle.position === "fixed" || (innerStyle.position === "absolute" && style.position === "static");
    if (mayEscape || innerStyle.transform !== "none" || /auto|scroll/.test(style.overflow)) return [];
    inner = holder;
    if (!/^(?:hidden|clip)$/.test(style.overflow) || /^(?:inline|contents)$/.test(style.display)) continue;
    const clip = holder.getBoundingClientRect();
    const width = Math.min(box.right, clip.right) - Math.max(box.left, clip.left);
    const height = Math.min(box.bottom, clip.bottom) - Math.max(box.top, clip.top);
    const isScrolled = holder.scrollLeft !== 0 || holder.scrollTop !== 0;
    if (isScrolled || style.textOverflow === "ellipsis") return [];
    if (Math.min(width, height) < 2) return width > 0 && endsShownForm(control, holder) ? [flaw("cut_off_control", control)] : [];
    if (width * height <= MAX_SHOWN_SHARE * box.width * box.height) return [flaw("cut_off_control", control)];
  }
  return [];
}

/**
 * Whether the control sends a form of which the holder shows a field.
 * @param {Element} control
 * @param {Element} holder
 */
function endsShownForm(control, holder) {
  const { form, type } = /** @type {HTMLButtonElement} */ (control);
  if (type !== "submit" || !form) return false;
  const { top, bottom } = holder.getBoundingClientRect();
  return Array.from(form.querySelectorAll("input, textarea, select")).some((field) => {
    const box = field.getBoundingClientRect();
    return holder.contains(field) && box.height > 0 && box.top >= top && box.bottom <= bottom;
  });
}

/** A selector that leaves out ids and names with a counter in them, so that like controls share it. @param {Element} control */
function kindOf(control) {
  const isSteady = (/** @type {string | null} */ name) => Boolean(name) && !/[\d:«]|_r_/.test(name ?? "");
  const name = control.getAttribute("name");
  if (isSteady(name)) return `${control.localName}[name=${name}]`;
  if (isSteady(control.getAttribute("id"))) return selectorOf(control);
  return control.classList.length > 0 ? `${control.localName}.${control.classList[0]}` : control.localName;
}

/**
 * One flaw for each kind of control that has no accessible name. Its label is the control's role.
 * @param {Element[]} controls
 */
function namelessFlaws(controls) {
  /** @type {Map<string, Flaw>} */
  const bySelector = new Map();
  for (const control of controls) {
    if (bySelector.size >= MAX_UNNAMED) break;
    const role = roleOf(control);
    const isSkippedByKeyboard = control.getAttribute("tabindex") === "-1";
    const hasTitledIcon = control.querySelector("[title]:not([title=''])") !== null;
    if (isSkippedByKeyboard || hasTitledIcon || readableName(control, nameOf(control, role))) continue;
    const selector = kindOf(control);
    if (!bySelector.has(selector)) bySelector.set(selector, { ...flaw("unnamed_control", control, selector), label: role });
  }
  return [...bySelector.values()];
}

/**
 * Controls out of view over which an empty element may lie. Only a hit test can tell, once they are scrolled to.
 * @param {Element[]} controls
 * @returns {Flaw[]}
 */
function suspectedCovers(controls) {
  const isPatch = (/** @type {Element} */ element) => {
    const { position, pointerEvents, zIndex } = getComputedStyle(element);
    return position === "absolute" && pointerEvents !== "none" && !zIndex.startsWith("-") && !element.closest(USED_CONTROLS);
  };
  const patches = visibleElements("div:empty, span:empty").filter(isPatch).slice(0, MAX_PATCHES);
  if (patches.length === 0) return [];
  const placed = controls.map((control) => ({ control, box: control.getBoundingClientRect() }));
  const outOfView = placed.filter(({ box }) => !visiblePart(box));
  return patches.flatMap((patch) => {
    const { left, right, top, bottom } = patch.getBoundingClientRect();
    const under = outOfView.find(({ box }) => left <= box.left && box.right <= right && top <= box.top && box.bottom <= bottom);
    return under ? [flaw("suspected_cover", under.control, describeCover(patch))] : [];
  });
}

function usabilityFlaws() {
  return withMemoization(() => {
    const controls = controlsInUse();
    const covers = [...controls.flatMap(coverFlaws), ...suspectedCovers(controls)];
    return [...covers, ...controls.flatMap(cutOffFlaws), ...namelessFlaws(controls)];
  });
}
