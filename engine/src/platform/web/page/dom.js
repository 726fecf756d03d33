// The page as it is rendered: through shadow roots, closed ones too, and slots.

/** @type {WeakMap<Element, ShadowRoot>} */
const closedRoots = new WeakMap();
/** @type {Set<WeakRef<ShadowRoot>>} */
const knownRoots = new Set();
/** @type {WeakSet<ShadowRoot>} */
const adoptedRoots = new WeakSet();
/** @type {Array<(root: ShadowRoot) => void>} */
const onShadowRoot = [];
/** The types of event that each target has been given listeners for. @type {WeakMap<EventTarget, Set<string>>} */
const listenerTypes = new WeakMap();

/** The caches of the memoized functions. They are used only while a snapshot is taken, when nothing can change. */
const memoization = {
  isOn: false,
  /** @type {Array<Map<unknown, any>>} */
  caches: [],
};

/**
 * Makes `work` run only once for each subject during a snapshot.
 * @template Subject, Answer
 * @param {(subject: Subject) => Answer} work
 * @returns {(subject: Subject) => Answer}
 */
function memoizePerSnapshot(work) {
  const cache = new Map();
  memoization.caches.push(cache);
  return (subject) => {
    if (!memoization.isOn) return work(subject);
    let answer = cache.get(subject);
    if (answer === undefined) {
      answer = work(subject);
      cache.set(subject, answer);
    }
    return answer;
  };
}

/**
 * @template Answer
 * @param {() => Answer} read
 */
function withMemoization(read) {
  memoization.isOn = true;
  try {
    return read();
  } finally {
    memoization.isOn = false;
    for (const cache of memoization.caches) cache.clear();
  }
}

/** @param {ShadowRoot} root */
function adoptRoot(root) {
  if (adoptedRoots.has(root)) return;
  adoptedRoots.add(root);
  knownRoots.add(new WeakRef(root));
  if (root.mode === "closed") closedRoots.set(root.host, root);
  for (const listener of onShadowRoot) listener(root);
}

/** retap passes in the closed roots that the parser made, which no script can see. */
api.adoptRoot = adoptRoot;

intercept(Element.prototype, "attachShadow", (original, self, args) => {
  const root = native.apply(original, self, args);
  adoptRoot(root);
  return root;
});

intercept(EventTarget.prototype, "addEventListener", (original, self, args) => {
  const result = native.apply(original, self, args);
  const target = self ?? globalThis;
  const types = listenerTypes.get(target) ?? new Set();
  types.add(args[0]);
  listenerTypes.set(target, types);
  return result;
});

/** The document and every shadow root in it. */
function allRoots() {
  /** @type {Array<Document | ShadowRoot>} */
  const roots = [document];
  for (const reference of knownRoots) {
    const root = reference.deref();
    if (!root) knownRoots.delete(reference);
    else if (root.isConnected) roots.push(root);
  }
  return roots;
}

/** Like `querySelectorAll`, in the document and every shadow root. @param {string} selector */
function queryAllRoots(selector) {
  return allRoots().flatMap((root) => Array.from(root.querySelectorAll(selector)));
}

/** @param {Element} element */
function shadowOf(element) {
  return element.shadowRoot ?? closedRoots.get(element);
}

const renderedChildren = memoizePerSnapshot((/** @type {Element} */ element) => {
  const root = shadowOf(element);
  if (root) adoptRoot(root);
  const children = !root && element instanceof HTMLSlotElement ? element.assignedNodes() : [];
  if (children.length > 0) return children;
  // Several times as fast as iterating over `childNodes`.
  for (let child = (root ?? element).firstChild; child; child = child.nextSibling) children.push(child);
  return children;
});

/**
 * @param {Element} element
 * @returns {Element | null}
 */
function renderedParent(element) {
  const parent = element.parentNode;
  if (parent instanceof ShadowRoot) return parent.host;
  if (!(parent instanceof Element)) return null;
  const slots = Array.from(shadowOf(parent)?.querySelectorAll("slot") ?? []);
  return slots.find((slot) => slot.name === element.slot) ?? parent;
}

/**
 * @param {Element} outer
 * @param {Element | null} inner
 */
function encloses(outer, inner) {
  while (inner && inner !== outer) inner = renderedParent(inner);
  return inner === outer;
}

/**
 * @param {number} x
 * @param {number} y
 */
function elementAt(x, y) {
  let hit = document.elementFromPoint(x, y);
  while (hit) {
    const root = shadowOf(hit);
    if (!root) break;
    const inner = root.elementFromPoint(x, y);
    if (!inner || inner === hit || !root.contains(inner)) break;
    hit = inner;
  }
  return hit;
}

function focusedElement() {
  let focused = document.activeElement;
  for (let inner = focused; inner; inner = shadowOf(inner)?.activeElement ?? null) {
    focused = inner;
  }
  // The body is the active element when nothing has the focus.
  if (focused === document.body && !document.body?.isContentEditable) return null;
  return focused;
}

/** Every read of a computed style is a call into the browser, so the common ones are made once. */
const styleOf = memoizePerSnapshot((/** @type {Element} */ element) => {
  const style = getComputedStyle(element);
  return { style, display: style.display, visible: style.visibility === "visible" };
});

const labelsByControl = memoizePerSnapshot((/** @type {Node} */ root) => {
  const labels = /** @type {Element} */ (root).querySelectorAll("label");
  return Map.groupBy(labels, (label) => label.control);
});

/**
 * A field's own `labels` searches the whole document, which is too slow to do for each of them.
 * @param {Element} element
 */
function labelsOf(element) {
  if (!("labels" in element)) return [];
  const control = /** @type {HTMLElement} */ (/** @type {Element} */ (element));
  return labelsByControl(control.getRootNode()).get(control) ?? [];
}

/** @param {string} text */
function collapseWhitespace(text) {
  return text.replace(/[\s\u200b]+/g, " ").trim();
}
