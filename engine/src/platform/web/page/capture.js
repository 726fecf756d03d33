// While another program drives the page: reports what retap needs to name its inputs, and changes nothing.

/** A page that has not changed for this long, or for one whole frame, has drawn the result of the last input. */
const REST_MS = 24;
/** A closed shadow root hides which element has the hover, so that is not waited for any longer. */
const MAX_HOVER_LAG_MS = 150;
const MAX_SCROLLED_ELEMENTS = 50;

const watched = {
  changedAt: -Infinity,
  restedAt: -Infinity,
  /** When the latest frame began that retap waited for. */
  frameBeganAt: -Infinity,
  /** The snapshot since which a change has been reported. One report for each snapshot or input is enough. @type {Element[] | null} */
  reportedSince: null,
  /** The element that the client is about to act on. @type {Element | null} */
  target: null,
  isTargetNew: false,
  /** Where the mouse is, and on what. @type {{x: number, y: number, element: EventTarget} | null} */
  pointer: null,
  /** @type {Set<Element>} */
  scrolled: new Set(),
};

/** Sends a report that `capture/watcher.rs` reads. @param {object} report */
function sendCaptureReport(report) {
  sendReport({ capture: report });
}

function noteChange() {
  if (background.active) return;
  watched.changedAt = native.now();
  if (watched.reportedSince === listed.elements) return;
  watched.reportedSince = listed.elements;
  sendCaptureReport({ what: "changed" });
}

onInput.push(() => {
  watched.isTargetNew = false;
  watched.reportedSince = null;
});
onMutations.push(noteChange);
// React renders in slices that it queues with a message port.
intercept(MessagePort.prototype, "postMessage", (original, self, args) => {
  noteChange();
  return native.apply(original, self, args);
});

// This runs before the page's scripts and the client's, so the first report of an origin is what the test began with.
try {
  if (location.origin.startsWith("http")) {
    const localStorage = Object.entries(globalThis.localStorage).map(([name, value]) => ({ name, value }));
    sendCaptureReport({ what: "storage", origin: location.origin, localStorage });
  }
} catch {
  // A sandboxed frame has no storage.
}

listenPassively("retap-target", (event) => {
  const [target] = event.composedPath();
  watched.target = /** @type {Element} */ (target instanceof HTMLLabelElement ? (target.control ?? target) : target);
  watched.isTargetNew = true;
});

listenPassively("input", (event) => {
  const [list] = event.composedPath();
  if (event.isTrusted || list !== watched.target || !(list instanceof HTMLSelectElement)) return;
  const options = Array.from(list.selectedOptions, ({ label, value }) => ({ label: collapseWhitespace(label), value }));
  sendCaptureReport({ what: "selected", options });
});

/** @param {Element} element */
function noteScrolled(element) {
  if (watched.scrolled.size < MAX_SCROLLED_ELEMENTS) watched.scrolled.add(element);
}

/** @param {Event} event */
function noteScroll({ target }) {
  noteChange();
  if (target instanceof Element) noteScrolled(target);
}

listenPassively("scroll", noteScroll);
// A scroll event does not leave its shadow root.
onShadowRoot.push((root) => native.apply(native.listen, root, ["scroll", noteScroll, { capture: true, passive: true }]));

/** Returns the place in the latest snapshot of the element that the client named, once. It is -1 if there is none. */
api.takeClientTarget = () => {
  const index = watched.isTargetNew && watched.target ? listed.elements.indexOf(watched.target) : -1;
  watched.isTargetNew = false;
  return index;
};

/** The field that keys would go to, if it is in this document. A snapshot may not list it. */
api.focusedInput = () => {
  const field = document.hasFocus() ? focusedElement() : null;
  return field instanceof HTMLInputElement ? { isPassword: field.type === "password", name: field.name } : null;
};

/** The way to an element: the position of each child, or -1 for a shadow root. @param {Element} element */
function pathOf(element) {
  const path = [];
  for (let node = /** @type {Node} */ (element); node !== document; ) {
    const parent = node instanceof ShadowRoot ? node.host : /** @type {ParentNode} */ (node.parentNode);
    path.unshift(node instanceof ShadowRoot ? -1 : Array.prototype.indexOf.call(parent.children, node));
    node = parent;
  }
  return path;
}

function scrollPositions() {
  // The client may have scrolled just now, and the event for that comes only with the next frame.
  for (const element of listed.elements) {
    if (element.scrollTop !== 0 || element.scrollLeft !== 0) noteScrolled(element);
  }
  const positions = [{ path: /** @type {number[]} */ ([]), x: scrollX, y: scrollY }];
  for (const element of watched.scrolled) {
    if (element.isConnected) positions.push({ path: pathOf(element), x: element.scrollLeft, y: element.scrollTop });
    else watched.scrolled.delete(element);
  }
  return positions;
}

for (const type of ["mouseover", "mousemove"]) {
  listenPassively(type, (event) => {
    const { clientX, clientY } = /** @type {MouseEvent} */ (event);
    if (event.isTrusted) watched.pointer = { x: clientX, y: clientY, element: event.composedPath()[0] };
  });
}
// The mouse may have left for a frame. If it has not, a `mouseover` follows.
listenPassively("mouseout", () => {
  watched.pointer = null;
});

/** If a change has put another element under the mouse, the browser takes a further frame to move the hover there. */
function isHoverStale() {
  const { pointer } = watched;
  if (!pointer || native.now() - watched.changedAt > MAX_HOVER_LAG_MS) return false;
  const element = elementAt(pointer.x, pointer.y);
  return element !== null && element !== pointer.element;
}

function hasDrawnLatestChange() {
  const hasHadFrame = watched.changedAt < watched.frameBeganAt || native.now() - watched.changedAt >= REST_MS;
  return hasHadFrame && !isHoverStale();
}

/** What is changing the page that a replay could not stop at the same point. Timers and responses it can. */
function uncontrolledWork() {
  const work = [];
  if (document.readyState !== "complete") work.push("the document");
  if (!hasDrawnLatestChange()) work.push("the page");
  if ([...timers.values()].some((timer) => timer.awaited && timer.loggedSite === undefined)) work.push("a timer");
  if (awaitedFrames.size > 0) work.push("an animation frame");
  if (isStorageBusy()) work.push("IndexedDB");
  return work;
}

/** An animation that ends soon may show or hide something. One of colours or shadows alone cannot. @param {Animation} animation */
function mayChangeElements(animation) {
  return !isEndless(animation) && !/color|shadow|outline/.test(Reflect.get(animation, "transitionProperty") ?? "");
}

/**
 * Waits for the page to come to rest, for a few frames at most. Returns what is still changing, and what is scrolled.
 * @param {number} timeoutMs
 */
api.waitForRest = async (timeoutMs) => {
  const deadline = native.now() + timeoutMs;
  while (uncontrolledWork().length > 0 && native.now() < deadline) {
    const beganAt = native.now();
    await nextFrame();
    watched.frameBeganAt = beganAt;
  }
  const busy = uncontrolledWork();
  if (runningAnimations().some(mayChangeElements)) busy.push("an animation");
  watched.restedAt = native.now();
  const awaitsTimer = [...timers.values()].some((timer) => timer.awaited);
  return { busy, awaitsTimer, scrolled: scrollPositions() };
};

api.hasChangedSinceRest = () => watched.changedAt > watched.restedAt;
