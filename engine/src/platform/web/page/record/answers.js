// Tells the recorder what an input is about to hit. It runs beside the app's scripts, because only there can a snapshot
// see their listeners and closed shadow roots. It only answers questions, and has no way to reach retap.

const PICKER_TYPES = wordSet("date datetime-local month week time color range");
const recorderNative = { CustomEvent, dispatch: EventTarget.prototype.dispatchEvent, parse: JSON.parse };

/** @type {WeakMap<Element, string>} */
const elementKeys = new WeakMap();
const keyPrefix = crypto.getRandomValues(new Uint32Array(2)).join("-");
let keyCount = 0;
let inputCount = 0;
/** The field that the person is editing. @type {Element | null} */
let editedField = null;

/** @param {Element} element */
function keyOf(element) {
  const key = elementKeys.get(element) ?? `${keyPrefix}-${keyCount++}`;
  elementKeys.set(element, key);
  return key;
}

/**
 * @param {Element} element
 * @returns {InputKind}
 */
function inputKindOf(element) {
  if (element instanceof HTMLSelectElement) return roleOf(element) === "combobox" ? "select" : "other";
  if (element instanceof HTMLInputElement) {
    if (element.type === "file") return "file";
    if (element.type === "checkbox" || element.type === "radio") return "toggle";
    if (!takesText(element)) return "other";
    return PICKER_TYPES.has(element.type) ? "picker" : "line";
  }
  if (takesText(element)) return "lines";
  const takesFocus = /** @type {HTMLElement} */ (element).tabIndex >= 0 || element.hasAttribute("tabindex");
  return takesFocus || element === document.documentElement ? "other" : "unknown";
}

/** Unlike a snapshot, this gives a password itself. @param {Element} element */
function enteredValue(element) {
  if (element instanceof HTMLInputElement) return element.value;
  return valueOf(element, roleOf(element)) ?? "";
}

/** A click on a label is meant for its control, and one inside an editor for the editor. @param {Element} hit */
function meantBy(hit) {
  for (let element = /** @type {Element | null} */ (hit); element; element = renderedParent(element)) {
    if (element instanceof HTMLLabelElement && element.control?.checkVisibility()) return element.control;
    if (CONTROL_ROLES.has(roleOf(element))) return takesText(element) ? element : hit;
  }
  return hit;
}

/**
 * The position of a frame's window in its parent, or -1 inside a shadow root.
 * @param {Window} outer
 * @param {Window | null} inner
 */
function framePosition(outer, inner) {
  for (let position = 0; position < outer.length; position++) {
    if (outer[position] === inner) return position;
  }
  return -1;
}

/** Reads the document, and finds the nearest listed element around `target`. @param {Element} target */
function readSpot(target) {
  const { tree, frames = [] } = withMemoization(() => readDocument([], []));
  // A person leaves an app time for much that looks like ticking. A control's name stays usable unless it has a number.
  for (const element of tree?.elements ?? []) {
    if (element.clickable && !/\d/.test(element.label ?? element.text ?? "")) element.ticking = undefined;
  }
  const path = [];
  for (let inner = /** @type {Window} */ (window); inner !== inner.parent; inner = inner.parent) {
    path.unshift(framePosition(inner.parent, inner));
  }
  const owners = frames.map(({ index }) => {
    const frame = /** @type {HTMLIFrameElement} */ (listed.elements[index]);
    return { element: index, position: framePosition(window, frame.contentWindow) };
  });
  let hit = /** @type {Element | null} */ (target);
  while (hit && !listed.elements.includes(hit)) hit = renderedParent(hit);
  return { tree, path, frames: owners, element: hit ? listed.elements.indexOf(hit) : null };
}

/**
 * @param {RecorderQuestion} question
 * @returns {RecorderAnswer}
 */
function answerTo({ ask, point }) {
  let element = focusedElement();
  if (ask === "value") element = editedField;
  if (point) element = elementAt(point.x, point.y);
  if (point && element) element = meantBy(element);
  element ??= document.documentElement;
  if (ask === "field") editedField = element;
  const kind = inputKindOf(element);
  const hasChoices = element instanceof HTMLInputElement && (element.list !== null || element.type === "number");
  const answer = { key: keyOf(element), kind, hasChoices, value: kind === "other" ? "" : enteredValue(element) };
  if (ask === "kind" || ask === "value") return answer;
  // What the coming input changes must not be taken for a clock.
  inputCount++;
  for (const listener of onInput) listener(inputCount);
  return { ...answer, spot: readSpot(element) };
}

/**
 * @param {string} topic
 * @param {string} detail
 */
function tellRecorder(topic, detail) {
  const event = new recorderNative.CustomEvent(`${recorderConfig.channel}-${topic}`, { detail });
  native.apply(recorderNative.dispatch, window, [event]);
}

/** @param {CustomEvent<string>} event */
function answerRecorder(event) {
  const answer = answerTo(recorderNative.parse(event.detail));
  tellRecorder("answer", native.stringify(answer, "toJSON" in Array.prototype ? ignoreToJson : undefined));
}

listenOnWindow(`${recorderConfig.channel}-question`, answerRecorder);

// A step that makes the page go back must not be followed by a `back` step too.
for (const name of ["back", "forward", "go"]) {
  intercept(History.prototype, name, (original, self, args) => {
    tellRecorder("traversal", "");
    return native.apply(original, self, args);
  });
}

/** Gives a new document of this window the listeners of the old one. */
api.setUpDocument = () => {
  for (const setUp of documents.setUps) setUp();
};

// `document.open` erases a window's listeners, but not an observer.
const documentWatcher = new MutationObserver(() => api.setUpDocument());
forEachDocument(() => documentWatcher.observe(document, { childList: true }));
