// In the offline replay of a captured run: does what the client's own scripts did to the page.

/** The client did not wait for timers, so only the recording says which had fired by each of its inputs. */
api.followClient = () => {
  schedule.awaitsLoggedTimers = !config.playback?.controlsTimers;
};

/** The element at the end of a way that `page/capture.js` described. @param {number[]} path */
function elementAtPath(path) {
  /** @type {any} */
  let node = document;
  for (const position of path) node = position < 0 ? node && shadowOf(node) : node?.children[position];
  return /** @type {Element | undefined} */ (node);
}

/** @param {Array<{path: number[], x: number, y: number}>} positions */
api.restoreScroll = async (positions) => {
  let hasMoved = false;
  for (const { path, x, y } of positions) {
    const element = path.length === 0 ? document.scrollingElement : elementAtPath(path);
    if (!element) continue;
    const [left, top] = [element.scrollLeft, element.scrollTop];
    element.scrollTo({ left: x, top: y, behavior: "instant" });
    hasMoved ||= element.scrollLeft !== left || element.scrollTop !== top;
  }
  if (hasMoved) await nextFrame();
};

/**
 * Focuses a field and selects its content, with no click. Says whether the text has yet to be entered.
 * @param {number} index
 * @param {string} text
 */
api.beginFill = (index, text) => {
  const field = /** @type {HTMLElement} */ (listed.elements[index]);
  field.focus();
  if (field instanceof HTMLInputElement && /^(date|time|datetime-local|month|week|color|range)$/.test(field.type)) {
    native.apply(setInputValue, field, [text]);
    dispatchChangeEvents(field);
    return false;
  }
  if (field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement) field.select();
  else getSelection()?.selectAllChildren(field);
  return true;
};
