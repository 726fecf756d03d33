// The recorder's two ways out of its isolated world: to retap, and to `answers.js`.

/** @param {object} gesture */
function sendGesture(gesture) {
  retapRecord(JSON.stringify(gesture));
}

/**
 * Asks `answers.js`, which replies before this returns.
 * @param {RecorderQuestion} question
 * @returns {RecorderAnswer | undefined}
 */
function askPage(question) {
  /** @type {RecorderAnswer | undefined} */
  let answer;
  const take = (/** @type {Event} */ event) => {
    answer = JSON.parse(/** @type {CustomEvent<string>} */ (event).detail);
  };
  const answerType = `${recorderConfig.channel}-answer`;
  window.addEventListener(answerType, take);
  window.dispatchEvent(new CustomEvent(`${recorderConfig.channel}-question`, { detail: JSON.stringify(question) }));
  window.removeEventListener(answerType, take);
  return answer;
}

/** @type {Array<[string, (event: any) => void]>} */
const inputListeners = [];

/**
 * Listens ahead of the app for what a person does. Events that a script makes up are ignored.
 * @param {string} type
 * @param {(event: any) => void} listener
 */
function onRealInput(type, listener) {
  const unlessMadeUp = (/** @type {Event} */ event) => {
    if (event.isTrusted) listener(event);
  };
  inputListeners.push([type, unlessMadeUp]);
}

/** @param {MouseEvent} event */
function pointOf(event) {
  return { x: event.clientX, y: event.clientY };
}

/** Keeps an event from the app and from the recorder's later listeners. @param {Event} event */
function swallow(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}
