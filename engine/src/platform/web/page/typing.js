// Gets a field ready for text, and keeps the keys from outrunning the page.

const KEY_EVENTS = ["keydown", "keypress", "keyup", "beforeinput"];
const REACT_KEY_PROPS = ["onKeyDown", "onKeyPress", "onKeyUp", "onBeforeInput"];
/** A person's next key comes no sooner than this, so what the page plans for that time happens first. */
const KEY_INTERVAL_MS = 60;
/** The same from the focus to the first key. A picker or a list of suggestions opens in this time. */
const FIRST_KEY_MS = 250;
const FOCUS_ATTEMPTS = 3;

// A replay must give each key its place among the timers and the responses.
listenOnWindow("keydown", (event) => event.isTrusted && !config.playback && tell({ what: "keystroke" }), { capture: true });

/** @param {EventTarget} target */
function reactPropsOf(target) {
  const key = Object.keys(target).find((name) => name.startsWith("__reactProps"));
  return key ? Reflect.get(target, key) : undefined;
}

/**
 * @param {EventTarget} target
 * @param {string[]} types
 */
function listensFor(target, types) {
  return types.some((type) => listenerTypes.get(target)?.has(type) || Reflect.get(target, `on${type}`));
}

/** @param {Element} field */
function isFieldWatched(field) {
  const types = [...KEY_EVENTS, "input"];
  for (let element = /** @type {Element | null} */ (field); element; element = renderedParent(element)) {
    if (listensFor(element, types)) return true;
  }
  return listensFor(document, types) || listensFor(window, types);
}

/** Whether the field is one of a row of small boxes. @param {Element} field */
function isCodeBox(field) {
  const group = field.parentElement?.parentElement;
  const isSmall = (/** @type {Element} */ box) => box.clientWidth > 0 && box.clientWidth < 3 * box.clientHeight;
  return isSmall(field) && Array.from(group?.querySelectorAll("input") ?? []).filter(isSmall).length >= 4;
}

/** @returns {Promise<void>} */
function nextTask() {
  return new Promise((resolve) => native.setTimeout(resolve, 0));
}

/** Resolves once the page has done what it plans to do right away. */
api.catchUpWithKeys = async () => {
  await nextFrame();
  await shortTimers(2 * KEY_INTERVAL_MS);
};

/**
 * @param {number} maxDelay
 * @param {Set<number>} [ignored] The ids of timers not to wait for.
 */
async function shortTimers(maxDelay, ignored) {
  // In a replay, retap fires those that the log lists, before the key that they came before.
  const firesByItself = (/** @type {Timer} */ timer) => !config.playback?.isConducted || timer.logged === undefined;
  const short = [...timers].filter(([id, timer]) => timer.awaited && timer.delay <= maxDelay && firesByItself(timer) && !ignored?.has(id));
  const deadline = native.now() + 4 * maxDelay;
  while (short.some(([id]) => timers.has(id)) && native.now() < deadline) await within(maxDelay, (done) => (stir = done));
}

/** Waits for a mask or a code box to handle a key. A field that just holds what was typed needs no time. @param {string} typed */
api.afterKey = async (typed) => {
  const field = focusedElement();
  const isPlain = (field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement) && field.value === typed;
  if (isPlain && typed.length > 1 && typed.length !== field.maxLength && !isCodeBox(field)) return shortTimers(1);
  await nextTask();
  if (awaitedFrames.size > 0) await nextFrame();
  return shortTimers(KEY_INTERVAL_MS);
};

/**
 * @param {Element} field
 * @param {string} text
 */
function describeField(field, text) {
  if (drawingOf(field)) return { kind: "editor", isDrawn: true };
  if (!(field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement)) return { kind: "editor", isDrawn: false };
  const isWatched = isFieldWatched(field);
  const handlesKeys = listensFor(field, KEY_EVENTS) || REACT_KEY_PROPS.some((name) => reactPropsOf(field)?.[name]);
  const isPart = (field.maxLength >= 0 && field.maxLength < text.length) || isCodeBox(field);
  const needsKeys = isWatched && (isPart || (handlesKeys && !isSecure(field)));
  return { kind: "plain", isWatched, needsKeys, isSecure: isSecure(field) && !isPart, keepsOldText: false };
}

/** @param {string} text */
api.focusedField = (text) => {
  const field = focusedElement();
  return field && takesText(field) ? describeField(field, text) : { kind: "unfocused" };
};

/** A form may hand the focus on a moment after a field gets it. @param {number} index */
async function holdFocus(index) {
  for (let attempt = 0; attempt < FOCUS_ATTEMPTS; attempt++) {
    const earlier = new Set(timers.keys());
    api.focus(index);
    await nextTask();
    await shortTimers(FIRST_KEY_MS, earlier);
    if (encloses(listed.elements[index], focusedElement())) return true;
    if (!listed.elements[index].isConnected) return false;
  }
  return false;
}

/** A field of numbers has no `selectionStart`. @param {HTMLInputElement | HTMLTextAreaElement} field */
function isAllSelected(field) {
  if (field.selectionStart === null) return String(getSelection()).length >= field.value.length;
  return field.selectionStart === 0 && field.selectionEnd === field.value.length;
}

/** @param {Element} field */
function fieldIdentity(field) {
  return `${isSecure(field)} ${nameOf(field, roleOf(field))}`;
}

/** A page may swap a plain field for the real one once it gets the focus. @param {string} identity That of the plain one. */
function focusedReplacement(identity) {
  const focused = focusedElement();
  return focused && takesText(focused) && fieldIdentity(focused) === identity ? focused : undefined;
}

/**
 * Focuses a field, selects its text, and says how new text gets in. A picker is set at once.
 * @param {number} index
 * @param {string} text
 */
api.prepareField = async (index, text) => {
  const named = listed.elements[index];
  if (!named?.isConnected) return { kind: "gone" };
  const identity = fieldIdentity(named);
  const hasFocus = await holdFocus(index);
  const field = named.isConnected ? named : focusedReplacement(identity);
  if (!field) return { kind: "gone" };
  if (field === named && !hasFocus) return { kind: "unfocused" };
  if (field instanceof HTMLInputElement && /^(date|time|datetime-local|month|week|color|range)$/.test(field.type)) {
    native.apply(setInputValue, field, [text]);
    announceChange(field);
    return { kind: "picker" };
  }
  const description = describeField(field, text);
  if (description.kind === "editor" || !(field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement)) return description;
  // A field may put its caret at the end in the frame after it gets the focus.
  if (field.value !== "" && awaitedFrames.size > 0) await nextFrame();
  field.select();
  if (field.value === "") return description;
  await nextTask();
  return { ...description, keepsOldText: !isAllSelected(field) };
};
