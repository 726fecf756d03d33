// Reports a person's clicks and keys. Each report describes the page as it was before the app saw the input.

/** A pointer that moves further than this while it is down drags. */
const MIN_DRAG_PIXELS = 12;
const UNREPORTED_KEYS = /^(Shift|Control|Alt|AltGraph|Meta|OS|CapsLock|NumLock|F5|F11|F12|Browser.*)$/;
/** These belong to the browser. What they do to a tab is reported, and the keys are not. */
const BROWSER_SHORTCUTS = /^(ControlOrMeta\+(Shift\+)?([lrtnwq0-9=+-]|Tab|PageUp|PageDown|\[|\])|Alt\+(ArrowLeft|ArrowRight|Home|d))$/i;
/** In a text field, these only change the text or move in it. */
const EDITING_KEYS = /^(Backspace|Delete|Insert|Home|End|ArrowLeft|ArrowRight|Dead|Process|Unidentified|Compose)$/;

/**
 * The field that the person is editing, its value as retap knows it, and whether they began with the pointer.
 * @type {{key: string, value: string, isPicked: boolean} | undefined}
 */
let editing;
/** Where the pointer went down, if that was reported as a tap. @type {{x: number, y: number, isInField: boolean} | undefined} */
let pressedAt;

/** @param {MouseEvent | KeyboardEvent} event */
function modifiersOf(event) {
  const isMac = navigator.platform.startsWith("Mac");
  const held = [];
  if (isMac ? event.metaKey : event.ctrlKey) held.push("ControlOrMeta");
  if (isMac ? event.ctrlKey : event.metaKey) held.push(isMac ? "Control" : "Meta");
  if (event.altKey) held.push("Alt");
  if (event.shiftKey) held.push("Shift");
  return held;
}

/** Reports the edited field's value if it has changed. @param {boolean} mayBeEmpty */
function reportValue(mayBeEmpty) {
  const field = editing && askPage({ ask: "value" });
  if (!editing || !field || field.value === editing.value) return;
  // An app may empty a field once it has taken the text, and that is no typing.
  if (field.value === "" && !mayBeEmpty) return;
  editing.value = field.value;
  sendGesture({ what: "edited", key: editing.key, value: field.value });
}

/**
 * @param {RecorderAnswer} field
 * @param {{x: number, y: number}} [point]
 */
function beginEditing(field, point) {
  if (editing?.key === field.key) return;
  const spot = askPage({ ask: "field", point })?.spot;
  editing = { key: field.key, value: field.value, isPicked: point !== undefined };
  sendGesture({ what: "field", key: field.key, isMultiline: field.kind === "lines", spot });
}

/** An input mask or an editor writes the text itself, once it has handled the key. */
function reportValueSoon() {
  setTimeout(reportValue, 0, false);
}

onRealInput("pointerdown", (/** @type {PointerEvent} */ event) => {
  editing = undefined;
  pressedAt = undefined;
  // The other buttons go back and forward.
  if (event.button > 2) return;
  const point = pointOf(event);
  const target = askPage({ ask: "spot", point });
  if (!target) return sendGesture({ what: "unreadable" });
  if (target.kind !== "select") {
    // The middle button opens a link in a new tab, as Control does.
    const modifiers = event.button === 1 ? ["ControlOrMeta"] : modifiersOf(event);
    const rounded = { x: Math.round(point.x), y: Math.round(point.y) };
    const { key, spot } = target;
    sendGesture({ what: "tap", key, spot, point: rounded, modifiers, isSecondary: event.button === 2 });
    if (event.button === 0) pressedAt = { ...point, isInField: /line|picker/.test(target.kind) };
  }
  // The browser's own lists and pickers send the page no keys or clicks.
  if (target.kind === "select" || target.kind === "picker" || target.hasChoices) beginEditing(target, point);
});

for (const type of ["pointerup", "dragend"]) {
  onRealInput(type, (/** @type {MouseEvent} */ event) => {
    if (!pressedAt || pressedAt.isInField) return;
    const by = { x: Math.round(event.clientX - pressedAt.x), y: Math.round(event.clientY - pressedAt.y) };
    pressedAt = undefined;
    const hasSelectedText = type === "pointerup" && getSelection()?.isCollapsed === false;
    if (Math.hypot(by.x, by.y) >= MIN_DRAG_PIXELS && !hasSelectedText) sendGesture({ what: "dragged", by });
  });
}

onRealInput("dblclick", () => sendGesture({ what: "doubled" }));

/**
 * Whether the key goes into a field's value, and so needs no step of its own.
 * @param {KeyboardEvent} event
 * @param {InputKind} kind
 */
function editsField(event, kind) {
  const { key } = event;
  if (kind === "select") return key !== "Tab" && key !== "Escape";
  if (kind === "picker") return key !== "Enter" && key !== "Escape";
  if (kind !== "line" && kind !== "lines") return false;
  if (event.isComposing || EDITING_KEYS.test(key)) return true;
  if (/^(ArrowUp|ArrowDown|PageUp|PageDown)$/.test(key)) return kind === "lines";
  // Windows reports AltGr as Control and Alt.
  const isShortcut = event.metaKey || (event.ctrlKey && !event.altKey);
  return [...key].length === 1 && (!isShortcut || /[acvxyz]/i.test(key));
}

/** The key as a `press` step names it. @param {KeyboardEvent} event */
function shortcutOf(event) {
  const modifiers = modifiersOf(event);
  const key = event.key === " " ? "Space" : event.key;
  // A character such as `?` has had Shift applied to it already.
  const isShiftedCharacter = key.length === 1 && modifiers.join() === "Shift";
  return isShiftedCharacter ? key : [...modifiers, key].join("+");
}

onRealInput("keydown", (/** @type {KeyboardEvent} */ event) => {
  const shortcut = shortcutOf(event);
  if (UNREPORTED_KEYS.test(event.key) || BROWSER_SHORTCUTS.test(shortcut)) return;
  const focused = askPage({ ask: "kind" });
  if (!focused) return sendGesture({ what: "unreadable" });
  if (editsField(event, focused.kind)) {
    beginEditing(focused);
    reportValueSoon();
    return;
  }
  editing = undefined;
  if (focused.kind === "unknown" && [...event.key].length === 1) return sendGesture({ what: "unreadable" });
  if (focused.kind === "toggle" && shortcut === "Space") {
    const spot = askPage({ ask: "spot" })?.spot;
    if (!event.repeat) sendGesture({ what: "tap", key: focused.key, spot });
    return;
  }
  sendGesture({ what: "key", name: shortcut });
});

// An editor may draw its text as late as this.
onRealInput("keyup", (/** @type {KeyboardEvent} */ event) => reportValue(event.key === "Backspace" || event.key === "Delete"));

// Text also comes from menus and input methods. A script's `execCommand` causes `input`, but neither of these.
for (const type of ["beforeinput", "paste"]) {
  onRealInput(type, () => {
    const focused = askPage({ ask: "kind" });
    if (focused?.kind !== "line" && focused?.kind !== "lines") return;
    beginEditing(focused);
    reportValueSoon();
  });
}

onRealInput("input", (/** @type {Event} */ event) => {
  const [target] = event.composedPath();
  if (target instanceof HTMLInputElement && target.type === "file") return sendGesture({ what: "choseFile" });
  // A slider moves before it gets the focus.
  if (editing?.isPicked || askPage({ ask: "kind" })?.key === editing?.key) reportValue(true);
});
