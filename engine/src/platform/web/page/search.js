// Searches a document that is too large to read whole, so that the parts which a step is about are read all the same.

/** More hits than this are too many to read, and the search counts as not done. */
const MAX_HITS = 2000;
/** How far above a hit its row or card is looked for. */
const MAX_RECORD_HEIGHT = 8;
const NAMING_ATTRIBUTES = ["aria-label", "alt", "title", "placeholder", "aria-placeholder", "label", "value", "id", "data-testid"];

/** @typedef {{text?: string, css?: string, role?: string}} Sought */

/**
 * All of a document's text as one string, with the element that each piece of it came from.
 * @typedef {{text: string, starts: number[], owners: Element[], elements: Element[]}} Corpus
 */

/** @param {string} text */
function foldText(text) {
  return text.normalize("NFKC").replace(/[‘’]/g, "'").replace(/[“”]/g, '"').toLowerCase();
}

/** @returns {Corpus} */
function gatherText() {
  /** @type {Corpus} */
  const corpus = { text: "", starts: [], owners: [], elements: [] };
  const add = (/** @type {string} */ text, /** @type {Element} */ owner) => {
    corpus.starts.push(corpus.text.length);
    corpus.owners.push(owner);
    corpus.text += foldText(text);
  };
  for (const root of allRoots()) {
    const walker = document.createTreeWalker(root, NodeFilter.SHOW_ELEMENT | NodeFilter.SHOW_TEXT);
    for (let node = walker.nextNode(); node; node = walker.nextNode()) {
      const owner = node.parentElement ?? (root instanceof ShadowRoot ? root.host : null);
      if (node instanceof Element) corpus.elements.push(node);
      else if (node instanceof Text && owner && !UNREAD_TAGS.has(owner.localName)) add(node.data, owner);
    }
  }
  // These come last, so that they do not break up a word that spans elements.
  for (const element of corpus.elements) {
    if (element.hasAttributes()) {
      const names = NAMING_ATTRIBUTES.flatMap((name) => element.getAttribute(name) ?? []);
      if (element.hasAttribute("aria-labelledby")) names.push(nameOf(element, roleOf(element)));
      if (names.length > 0) add(` ${names.join(" ")} `, element);
    }
    const isField = element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement;
    if (isField) add(` ${element.value} ${element.type} `, element);
  }
  return corpus;
}

/**
 * The index of the piece of text that holds a position.
 * @param {Corpus} corpus
 * @param {number} position
 */
function pieceAt({ starts }, position) {
  let low = 0;
  let high = starts.length - 1;
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (starts[middle] <= position) low = middle;
    else high = middle - 1;
  }
  return low;
}

/**
 * The elements in whose text these words stand in a row, or `undefined` if there are too many.
 * @param {Corpus} corpus
 * @param {string[]} words
 */
function ownersOf(corpus, words) {
  const pattern = words.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("\\s*");
  const isInsideWord = (/** @type {number} */ position) => {
    if (position === 0) return false;
    const neighbours = corpus.text.slice(position - 1, position + 1);
    if (!/^[a-z0-9]{2}$/.test(neighbours)) return false;
    // A new piece of text may begin a new word.
    return corpus.starts[pieceAt(corpus, position)] !== position;
  };
  /** @type {Element[]} */
  const owners = [];
  for (const match of corpus.text.matchAll(new RegExp(pattern, "g"))) {
    const start = match.index;
    const end = start + match[0].length;
    if (isInsideWord(start) || isInsideWord(end)) continue;
    const lastPiece = pieceAt(corpus, end - 1);
    for (let piece = pieceAt(corpus, start); piece <= lastPiece; piece++) {
      owners.push(corpus.owners[piece]);
    }
    if (owners.length > MAX_HITS) return undefined;
  }
  return owners;
}

/**
 * Every element that may be what is sought, or `undefined` if there are too many.
 * @param {Corpus} corpus
 * @param {Sought} sought
 */
function hitsOf(corpus, { text, css, role }) {
  if (text !== undefined) {
    // A name may be put together from text and attributes, so one rare word finds more than the whole phrase does.
    const words = collapseWhitespace(foldText(text)).split(" ").filter(Boolean);
    const byWord = words.map((word) => ownersOf(corpus, [word])).filter((owners) => owners !== undefined);
    byWord.sort((a, b) => a.length - b.length);
    if (byWord.length > 0) return byWord[0];
    return words.length > 1 ? ownersOf(corpus, words) : undefined;
  }
  const wantedRole = { img: "image", text: "generic" }[role?.toLowerCase() ?? ""] ?? role?.toLowerCase();
  const hits = corpus.elements.filter((element) => {
    return css === undefined ? roleOf(element) === wantedRole : element.matches(css);
  });
  return hits.length > MAX_HITS ? undefined : hits;
}

/** The row or card around a hit, whose other controls a step may name. @param {Element} hit */
function recordAround(hit) {
  let holder = /** @type {Element | null} */ (hit);
  for (let height = 0; holder && height < MAX_RECORD_HEIGHT; height++) {
    const parent = renderedParent(holder);
    const isOneOfMany = Boolean(parent?.children[100]);
    if (isOneOfMany || holder.matches("tr, li, article, [role=row], [role=listitem]")) return holder;
    holder = parent;
  }
  return hit;
}

/**
 * Says which parts of the document must be read, and for each thing sought whether all of its hits are among them.
 * @param {Sought[]} sought
 */
function searchDocument(sought) {
  const corpus = gatherText();
  const hitLists = sought.map((query) => hitsOf(corpus, query));
  const hits = hitLists.flatMap((list) => list ?? []);
  const labelled = hits.flatMap((hit) => hit.closest("label")?.control ?? []);
  // Each frame is searched by itself, once it is listed.
  const frames = corpus.elements.filter((element) => /^i?frame$/.test(element.localName));
  const records = new Set([...hits, ...labelled].map(recordAround));
  /** The hits and their ancestors. @type {Set<Element>} */
  const paths = new Set();
  for (const hit of [...hits, ...labelled, ...frames]) {
    for (let holder = /** @type {Element | null} */ (hit); holder && !paths.has(holder); holder = renderedParent(holder)) {
      paths.add(holder);
    }
  }
  return { records, paths, complete: hitLists.map((list) => list !== undefined) };
}
