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

/** What has been worked out during one reading of the page, in which nothing can change. */
const memory = { answers: /** @type {Array<Map<unknown, any>>} */ ([]), isOn: false };

/**
 * Has `work` done only once for each subject during a reading.
 * @template Subject, Answer
 * @param {(subject: Subject) => Answer} work
 * @returns {(subject: Subject) => Answer}
 */
function oncePerReading(work) {
  const answers = new Map();
  memory.answers.push(answers);
  return (subject) => {
    if (!memory.isOn) return work(subject);
    let answer = answers.get(subject);
    if (answer === undefined) answers.set(subject, (answer = work(subject)));
    return answer;
  };
}

/**
 * @template Answer
 * @param {() => Answer} read
 */
function asOneReading(read) {
  memory.isOn = true;
  try {
    return read();
  } finally {
    memory.isOn = false;
    for (const answers of memory.answers) answers.clear();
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

/** Retap hands over the closed roots that the parser made, which no script can see. */
api.adoptRoot = adoptRoot;

intercept(Element.prototype, "attachShadow", (original, self, args) => {
  const root = native.apply(original, self, args);
  adoptRoot(root);
  return root;
});

intercept(EventTarget.prototype, "addEventListener", (original, self, args) => {
  const result = native.apply(original, self, args);
  const target = self ?? globalThis;
  listenerTypes.set(target, (listenerTypes.get(target) ?? new Set()).add(args[0]));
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

/** @param {Element} element */
function shadowOf(element) {
  return element.shadowRoot ?? closedRoots.get(element);
}

const renderedChildren = oncePerReading((/** @type {Element} */ element) => {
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
  for (let root = hit && shadowOf(hit); root; root = hit && shadowOf(hit)) {
    const inner = root.elementFromPoint(x, y);
    if (!inner || inner === hit || !root.contains(inner)) break;
    hit = inner;
  }
  return hit;
}

function focusedElement() {
  let focused = document.activeElement;
  for (let inner = focused; inner; inner = shadowOf(inner)?.activeElement ?? null) focused = inner;
  return focused === document.body && !document.body?.isContentEditable ? null : focused;
}

/** Every read of a computed style is a call into the browser, so the common ones are made once. */
const lookOf = oncePerReading((/** @type {Element} */ element) => {
  const style = getComputedStyle(element);
  return { style, display: style.display, visible: style.visibility === "visible" };
});

const labelsByControl = oncePerReading((/** @type {Node} */ root) => {
  const labels = /** @type {Element} */ (root).querySelectorAll("label");
  return Map.groupBy(labels, (label) => label.control);
});

/** A field's own `labels` searches the whole document, which is too slow to do for each of them. @param {Element} element */
function labelsOf(element) {
  if (!("labels" in element)) return [];
  return labelsByControl(element.getRootNode()).get(/** @type {HTMLElement} */ (/** @type {Element} */ (element))) ?? [];
}

/** @param {string} text */
function squeeze(text) {
  return text.replace(/[\s\u200b]+/g, " ").trim();
}
