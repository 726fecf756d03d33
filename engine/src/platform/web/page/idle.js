// Watches the document, to say when it is at rest and which parts of it change by themselves.

/** A node that has changed this long with no pause is a spinner or a clock, and is no longer waited for. */
const RESTLESS_AFTER_MS = 700;
const PAUSE_MS = 250;
/** Only something this small is taken for a clock, a counter or a slide. */
const MAX_TICKING_TEXT = 300;

/** @type {WeakMap<object, {since: number, last: number, ticks: number}>} */
const changeHistory = new WeakMap();
/** @type {WeakSet<Node>} */
const tickingNodes = new WeakSet();
const changes = { all: 0, awaited: 0, awaitedAtRest: 0, latest: "" };

/**
 * Notes that something changed, and says whether that is still worth waiting for.
 * @param {object} subject
 * @param {number} patience
 */
function isNews(subject, patience) {
  const now = native.now();
  const history = changeHistory.get(subject) ?? { since: now, last: now, ticks: 0 };
  if (now - history.last > PAUSE_MS) history.since = now;
  history.last = now;
  changeHistory.set(subject, history);
  return now - history.since < patience;
}

/** @param {MutationRecord} record */
function changesWhatIsShown(record) {
  if (record.type === "characterData") return record.oldValue !== record.target.nodeValue;
  const text = (/** @type {NodeList} */ nodes) => Array.from(nodes, (node) => node.textContent).join("");
  if (record.type === "childList") return text(record.addedNodes) !== text(record.removedNodes);
  const name = record.attributeName ?? "";
  // An attribute that names another element may be made anew at every render.
  return /^(class|hidden|style|aria-(?!controls|labelledby|describedby|owns))/.test(name) && record.oldValue !== /** @type {Element} */ (record.target).getAttribute(name);
}

/** @type {Array<(records: MutationRecord[]) => void>} */
const onMutations = [];

/** @param {MutationRecord[]} records */
function noteMutations(records) {
  for (const listener of onMutations) listener(records);
  // A framework renders a moment after the timer that asked it to, and so may something unrelated.
  const followsTick = native.now() - background.lastRanAt < 30;
  const seen = new Set();
  for (const record of records) {
    const node = record.type === "characterData" ? record.target.parentNode : record.target;
    if (!node || seen.has(node)) continue;
    seen.add(node);
    changes.all++;
    const isFresh = isNews(node, RESTLESS_AFTER_MS);
    if (isFresh && !background.active) {
      changes.awaited++;
      changes.latest = node.nodeName.toLowerCase();
    }
    const isSuspect = (background.active || followsTick || !isFresh) && !tickingNodes.has(node) && node !== document.body;
    const history = changeHistory.get(node);
    if (history && isSuspect && (node.textContent?.length ?? Infinity) <= MAX_TICKING_TEXT && changesWhatIsShown(record)) {
      if ((history.ticks += background.active ? 2 : 1) >= 2) tickingNodes.add(node);
    }
  }
  if (records.length > 0) stir();
}

const mutationObserver = new MutationObserver(noteMutations);

/** @param {Node} root */
function watchMutations(root) {
  const everything = { subtree: true, childList: true, attributeOldValue: true, characterDataOldValue: true };
  mutationObserver.observe(root, everything);
}

forEachDocument(() => {
  watchMutations(document);
  changes.all++;
});
onShadowRoot.push(watchMutations);
background.onBoundary = () => noteMutations(mutationObserver.takeRecords());

/** @param {string} what */
function noteWork(what) {
  if (background.active || !isNews(changes, 3 * RESTLESS_AFTER_MS)) return;
  changes.awaited++;
  changes.latest = what;
}

// React renders in slices that it queues with a message port, and touches the document only at the end.
intercept(MessagePort.prototype, "postMessage", (original, self, args) => {
  noteWork("rendering");
  return native.apply(original, self, args);
});
listenOnWindow("scroll", () => noteWork("scrolling"), { capture: true, passive: true });

/**
 * Resolves when `start` calls back, or after `ms`.
 * @param {number} ms
 * @param {(done: () => void) => void} start
 * @returns {Promise<void>}
 */
function within(ms, start) {
  // No timer fires in a frame whose sandbox forbids scripts.
  if (matchMedia("(scripting: none)").matches) return Promise.resolve();
  return new Promise((resolve) => {
    const timeout = native.setTimeout(resolve, ms);
    start(() => {
      native.clearTimeout(timeout);
      resolve();
    });
  });
}

/** A frame that is out of sight is not drawn, so it gets no more than a moment. */
function nextFrame() {
  return within(window === window.top ? 1000 : 50, (done) => requestFrame(() => native.setTimeout(done, 0)));
}

api.nextFrame = nextFrame;

const PLACEHOLDER_TEXT = /^(?:(?:loading|connecting|starting|please wait)\b.{0,30}|.{0,30}(?:\.\.\.|…))?$/i;

/** An app may lay itself out unseen, or keep a field of one pixel for screen readers. @param {Element | null | undefined} element */
function catchesTheEye(element) {
  if (!element?.checkVisibility({ visibilityProperty: true, opacityProperty: true })) return false;
  const { width, height } = element.getBoundingClientRect();
  return width > 1 || height > 1;
}

/** @param {Element | ShadowRoot} root */
function showsAnything(root) {
  const texts = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    const { nodeValue, parentElement } = texts.currentNode;
    if (!PLACEHOLDER_TEXT.test(nodeValue?.trim() ?? "") && catchesTheEye(parentElement ?? Reflect.get(root, "host"))) return true;
  }
  return Array.from(root.querySelectorAll("img, canvas, video, iframe, input, button, textarea, select")).some(catchesTheEye);
}

/** Whether the page shows nothing, or only says that it is loading. */
function isBlank() {
  const body = document.body;
  if (!body) return document.documentElement instanceof HTMLElement;
  return !allRoots().some((root) => showsAnything(root instanceof ShadowRoot ? root : body));
}

/** Whether the page says that it is working on something. */
function showsProgress() {
  const spins = runningAnimations().some(isEndless);
  const marked = document.querySelectorAll('[aria-busy="true"], progress:indeterminate, [role="progressbar"]:not([aria-valuenow])');
  return spins || Array.from(marked).some((element) => element.checkVisibility());
}

/**
 * Waits for a frame in which nothing happens and nothing is about to, but no longer than `patience`.
 * @param {number} patience
 */
api.rest = async (patience) => {
  const deadline = native.now() + patience;
  for (;;) {
    // Retap must see the requests that this timer starts before the next one fires.
    if (await schedule.skipWait()) return { busy: ["a timer"] };
    await restartMovedAnimations();
    followRecordedAnimations();
    const before = changes.awaited;
    await nextFrame();
    const pending = [...timers.values()].filter((timer) => timer.awaited);
    const busy = [
      document.readyState === "loading" && "the document",
      changes.awaited !== before && `the page (${changes.latest})`,
      pending.length > 0 && `a ${Math.round(pending[0].delay)} ms timer`,
      isStorageBusy() && "IndexedDB",
      awaitedFrames.size > 0 && window === window.top && "an animation frame",
      awaitedAnimations() > 0 && "an animation",
    ].filter(Boolean);
    changes.awaitedAtRest = changes.awaited;
    if (busy.length === 0) return { busy, blank: isBlank(), progress: showsProgress(), timers: timers.size > 0 };
    if (native.now() >= deadline) return { busy };
    if (pending.length > 0 && !config.playback) await within(deadline - native.now(), (done) => (stir = done));
  }
};

/**
 * Lets the page draw a frame, and says whether nothing happened in it. Unlike `rest`, this fires no timer whose turn
 * may be to come.
 * @param {boolean} isStuck The page has not asked for what comes next, perhaps since an animation has not ended.
 */
api.isCalm = async (isStuck) => {
  if (isStuck && !config.playback?.isConducted && (await schedule.skipWait())) return false;
  if (isStuck) followRecordedAnimations();
  const before = changes.awaited;
  // A document that waits for a script in its head draws no frame.
  await (document.readyState === "loading" ? nextTask() : nextFrame());
  const hasRapidTimer = [...timers.values()].some((timer) => timer.awaited && timer.logged === undefined);
  const isDrawing = awaitedFrames.size > 0 || (isStuck && awaitedAnimations() > 0);
  return changes.awaited === before && !hasRapidTimer && !isDrawing && !isStorageBusy();
};

api.hasStirred = () => changes.awaited !== changes.awaitedAtRest;

/** Resolves when the page next does something, or after `patience`. @param {number} patience */
api.stirred = (patience) => within(patience, (done) => (stir = done));

/** The count of changes when the page was last read. */
const lastRead = { changes: -1 };

api.isUnchanged = () => changes.all === lastRead.changes;

/**
 * Resolves once the page has changed since it was last read, or after `patience`.
 * @param {number} patience
 */
api.changed = async (patience) => {
  if (changes.all === lastRead.changes) await api.stirred(patience);
  await nextFrame();
};
