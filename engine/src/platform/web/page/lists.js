// Virtual lists, which draw only the rows that are in view.

/** A list is at least this many of its own heights long. */
const MIN_VIRTUAL_PAGES = 2;
/** Its drawn rows span at least this share of its height. */
const MIN_FILLED_SHARE = 0.7;
/** One call scrolls no longer than this. */
const MAX_SEEK_MS = 5000;

/**
 * The progress of the search in one list.
 * @typedef {object} ListSearch
 * @property {number} start The scroll position when the search began.
 * @property {number} end The largest scroll position at that time.
 * @property {"rest" | "top" | "new"} part What is being searched: `start` to `end`, the top to `start`, or past `end`.
 */

/** @type {Map<Element, ListSearch>} */
const searchedLists = new Map();
/** @type {Set<Element>} */
const exhaustedLists = new Set();

/**
 * Measures the part of the scroller that has text in it. `height` leaves out the widest gap.
 * @param {Element} scroller
 */
function drawnExtent(scroller) {
  const texts = document.createTreeWalker(scroller, NodeFilter.SHOW_TEXT);
  const rows = new Set();
  let top = Infinity;
  let bottom = -Infinity;
  for (let count = 0; count < 5000 && texts.nextNode(); count++) {
    if (!texts.currentNode.nodeValue?.trim()) continue;
    const box = texts.currentNode.parentElement?.getBoundingClientRect();
    if (!box?.height) continue;
    rows.add(Math.round(box.top));
    top = Math.min(top, box.top);
    bottom = Math.max(bottom, box.bottom);
  }
  const ordered = [...rows].sort((one, other) => one - other);
  let widestGap = 0;
  for (let position = 1; position < ordered.length; position++) {
    widestGap = Math.max(widestGap, ordered[position] - ordered[position - 1]);
  }
  return { rows: rows.size, span: bottom - top, height: bottom - top - widestGap, isWhole: !texts.nextNode() };
}

/** @param {Element} scroller */
function isVirtual(scroller) {
  if (scroller.clientHeight === 0 || scroller.scrollHeight < MIN_VIRTUAL_PAGES * scroller.clientHeight) return false;
  const { rows, span, height, isWhole } = drawnExtent(scroller);
  // A virtual list fills its view. A few lines above a long blank or a tall picture do not.
  const fillsView = span >= MIN_FILLED_SHARE * scroller.clientHeight;
  return isWhole && rows >= 4 && fillsView && height < scroller.scrollHeight / 2;
}

function virtualLists() {
  const scrolls = (/** @type {Element} */ element) => /auto|scroll/.test(getComputedStyle(element).overflowY);
  const scrollers = listed.elements.filter((element) => element.isConnected && scrolls(element));
  return [...scrollers, document.scrollingElement ?? document.documentElement].filter(isVirtual);
}

/** Begins a search, and says whether there is a list to search. */
api.hasVirtualList = () => {
  searchedLists.clear();
  exhaustedLists.clear();
  return virtualLists().length > 0;
};

/**
 * Scrolls a list by one page: to its end, then from its top, then through what it has loaded meanwhile.
 * When nothing is left, it restores the list's position and returns `false`.
 * @param {Element} list
 */
function scrollOnePage(list) {
  const search = searchedLists.get(list) ?? { start: list.scrollTop, end: list.scrollHeight - list.clientHeight, part: "rest" };
  searchedLists.set(list, search);
  const goTo = (/** @type {number} */ top) => list.scrollTo({ top, behavior: "instant" });
  const before = list.scrollTop;
  goTo(before + list.clientHeight * 0.9);
  const isAtEnd = list.scrollTop === before;
  if (search.part === "rest" && (isAtEnd || before >= search.end)) {
    search.part = "top";
    goTo(0);
  } else if (search.part === "top" && (isAtEnd || before >= search.start)) {
    search.part = "new";
    goTo(search.end);
  } else if (isAtEnd) {
    goTo(search.start);
    return false;
  }
  return true;
}

/** @param {string} text */
function wholeWords(text) {
  const escaped = collapseWhitespace(text).replace(/[.*+?^${}()|[\]\\]/g, "\\$&").replaceAll(" ", "\\s+");
  return new RegExp(`(?<![a-z0-9])${escaped}(?![a-z0-9])`, "i");
}

/** What a list says, and what its elements are named. @param {Element} list */
function wordsOf(list) {
  const named = Array.from(list.querySelectorAll("[aria-label], [id], [data-testid], [title]"));
  const attributes = ["aria-label", "id", "data-testid", "title"];
  const names = named.flatMap((element) => attributes.map((name) => element.getAttribute(name) ?? ""));
  return `${Reflect.get(list, "innerText")}\n${names.join("\n")}`;
}

/**
 * Scrolls on until a list shows all of the texts, or for a while. `false` once every list has been seen whole.
 * @param {string[]} texts
 */
api.seekInLists = async (texts) => {
  const patterns = texts.map(wholeWords);
  const deadline = native.now() + MAX_SEEK_MS;
  for (const list of new Set([...searchedLists.keys(), ...virtualLists()])) {
    while (!exhaustedLists.has(list)) {
      if (!scrollOnePage(list)) exhaustedLists.add(list);
      // A list gets the scroll event in one frame, and may draw its rows only in the next.
      const before = changes.all;
      await nextFrame();
      if (changes.all === before) await nextFrame();
      const words = wordsOf(list);
      if (patterns.every((pattern) => pattern.test(words)) || native.now() >= deadline) return true;
    }
  }
  return false;
};
