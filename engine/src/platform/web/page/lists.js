// Virtual lists, which draw only the rows that are in view.

/** A list is at least this many of its own heights long. */
const MIN_VIRTUAL_PAGES = 2;
/** Its drawn rows span at least this share of its height. */
const MIN_FILLED_SHARE = 0.7;
/** One call scrolls no longer than this. */
const MAX_SEEK_MS = 5000;

/** The stretch from a list's position to its end when the search began, which is searched first. @type {Map<Element, {start: number, end: number, part: "rest" | "top" | "new"}>} */
const searchedLists = new Map();
/** @type {Set<Element>} */
const exhaustedLists = new Set();

/** The stretch of the scroller that has any text in it, relative to the viewport. @param {Element} scroller */
function drawnExtent(scroller) {
  const texts = document.createTreeWalker(scroller, NodeFilter.SHOW_TEXT);
  const rows = new Set();
  let top = Infinity;
  let bottom = -Infinity;
  for (let count = 0; count < 5000 && texts.nextNode(); count++) {
    const box = texts.currentNode.nodeValue?.trim() ? texts.currentNode.parentElement?.getBoundingClientRect() : undefined;
    if (!box?.height) continue;
    rows.add(Math.round(box.top));
    top = Math.min(top, box.top);
    bottom = Math.max(bottom, box.bottom);
  }
  const ordered = [...rows].sort((one, other) => one - other);
  const widestGap = ordered.reduce((widest, row, position) => Math.max(widest, row - (ordered[position - 1] ?? row)), 0);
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
  const scrollers = listed.elements.filter((element) => element.isConnected && /auto|scroll/.test(getComputedStyle(element).overflowY));
  return [...scrollers, document.scrollingElement ?? document.documentElement].filter(isVirtual);
}

/** Begins a search, and says whether there is a list to search. */
api.hasVirtualList = () => {
  searchedLists.clear();
  exhaustedLists.clear();
  return virtualLists().length > 0;
};

/**
 * Moves a list on by one page: to its end, then from its top, then through what it has loaded meanwhile.
 * At the last it puts the list back, and returns `false`.
 * @param {Element} list
 */
function turnPage(list) {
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
  const escaped = squeeze(text).replace(/[.*+?^${}()|[\]\\]/g, "\\$&").replaceAll(" ", "\\s+");
  return new RegExp(`(?<![a-z0-9])${escaped}(?![a-z0-9])`, "i");
}

/** What a list says, and what its elements are named. @param {Element} list */
function wordsOf(list) {
  const named = Array.from(list.querySelectorAll("[aria-label], [id], [data-testid], [title]"));
  const names = named.flatMap((element) => ["aria-label", "id", "data-testid", "title"].map((name) => element.getAttribute(name) ?? ""));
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
      if (!turnPage(list)) exhaustedLists.add(list);
      // A list hears of the scroll in one frame, and may draw its rows only in the next.
      const before = changes.all;
      await nextFrame();
      if (changes.all === before) await nextFrame();
      const words = wordsOf(list);
      if (patterns.every((pattern) => pattern.test(words)) || native.now() >= deadline) return true;
    }
  }
  return false;
};
