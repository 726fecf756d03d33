// Gets a field ready for text, and keeps the keys from outrunning the page.

const KEY_EVENTS = ["keydown", "keypress", "keyup", "beforeinput"];
const REACT_KEY_PROPS = ["onKeyDown", "onKeyPress", "onKeyUp", "onBeforeInput"];
/** A person's next key comes no sooner than this, so what the page plans for that time happens first. */
const KEY_INTERVAL_MS = 60;
/** The same from the focus to the first key. A picker or a list of suggestions opens in this time. */
const FIRST_KEY_MS = 250;
const FOCUS_ATTEMPTS = 3;

/** A replay must give each key its place among the timers and the responses. @param {KeyboardEvent} event */
function reportKeystroke(event) {
  if (event.isTrusted && !config.playback) sendReport({ what: "keystroke" });
}

listenOnWindow("keydown", reportKeystroke, { capture: true });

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
  await waitForShortTimers(2 * KEY_INTERVAL_MS);
};

/**
 * @param {number} maxDelay
 * @param {Set<number>} [ignored] The ids of timers not to wait for.
 */
async function waitForShortTimers(maxDelay, ignored) {
  const short = [...timers].filter(([id, timer]) => {
    // In a replay, retap itself fires the logged timers, in their recorded order among the keys.
    const isFiredByRetap = config.playback?.controlsTimers && timer.loggedSite !== undefined;
    return timer.awaited && timer.delay <= maxDelay && !isFiredByRetap && !ignored?.has(id);
  });
  const deadline = native.now() + 4 * maxDelay;
  while (short.some(([id]) => timers.has(id)) && native.now() < deadline) {
    await waitForActivity(maxDelay);
  }
}

/**
 * Waits for a mask or a code box to handle a key. A field that just holds what was typed needs no time.
 * @param {string} typed
 */
api.afterKey = async (typed) => {
  const field = focusedElement();
  const isPlain = (field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement) && field.value === typed;
  if (isPlain && typed.length > 1 && typed.length !== field.maxLength && !isCodeBox(field)) return waitForShortTimers(1);
  await nextTask();
  if (awaitedFrames.size > 0) await nextFrame();
  return waitForShortTimers(KEY_INTERVAL_MS);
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
  if (!field || !takesText(field)) return { kind: "unfocused" };
  return describeField(field, text);
};

/**
 * Focuses an element, and says whether it kept the focus. A form may move the focus a moment later.
 * @param {number} index
 */
async function holdFocus(index) {
  for (let attempt = 0; attempt < FOCUS_ATTEMPTS; attempt++) {
    const earlier = new Set(timers.keys());
    api.focus(index);
    await nextTask();
    await waitForShortTimers(FIRST_KEY_MS, earlier);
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

/**
 * The focused field, if it has this identity. A page may swap a plain field for the real one once it gets the focus.
 * @param {string} identity
 */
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
    dispatchChangeEvents(field);
    return { kind: "picker" };
  }
  const description = describeField(field, text);
  if (description.kind === "editor") return description;
  if (!(field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement)) return description;
  // A field may put its caret at the end in the frame after it gets the focus.
  if (field.value !== "" && awaitedFrames.size > 0) await nextFrame();
  field.select();
  if (field.value === "") return description;
  await nextTask();
  return { ...description, keepsOldText: !isAllSelected(field) };
};
