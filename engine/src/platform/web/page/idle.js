// Watches the document, to say when it is idle and which parts of it change by themselves.

/** A node that has changed this long with no pause is a spinner or a clock, and is no longer waited for. */
const MAX_AWAITED_CHANGE_MS = 700;
const PAUSE_MS = 250;
/** What an input has brought up may be restyled for this long as it opens. */
const MAX_OPENING_MS = 2000;
/** Only something this small is taken for a clock, a counter or a slide. */
const MAX_TICKING_TEXT = 300;

/**
 * When each subject's current run of changes began and last continued.
 * @type {WeakMap<object, {first: number, since: number, last: number, ticks: number, tickedAfter?: number}>}
 */
const changeHistory = new WeakMap();
/** @type {WeakSet<Node>} */
const tickingNodes = new WeakSet();
const changes = {
  all: 0,
  /** How many of them keep the page from being idle. */
  awaited: 0,
  /** The value of `awaited` at the last idle check. */
  awaitedAtLastCheck: 0,
  /** What the latest awaited change was. */
  latest: "",
};

let lastInputAt = 0;
function noteInput() {
  lastInputAt = native.now();
}
onInput.push(noteInput);

/**
 * Records a change, and says whether it is worth waiting for. It is not once the subject has changed for `timeoutMs`
 * without a pause.
 * @param {object} subject
 * @param {number} timeoutMs
 */
function recordChange(subject, timeoutMs) {
  const now = native.now();
  const history = changeHistory.get(subject) ?? { first: now, since: now, last: now, ticks: 0 };
  const hasPaused = now - history.last > PAUSE_MS;
  // Quick inputs that each change the same node must not add up to something that changes by itself.
  const followsInput = history.since < lastInputAt && history.last - history.since < timeoutMs;
  if (hasPaused || followsInput) history.since = now;
  history.last = now;
  changeHistory.set(subject, history);
  return now - history.since < timeoutMs;
}

/** @param {NodeList} nodes */
const joinedText = (nodes) => Array.from(nodes, (node) => node.textContent).join("");

/** @param {MutationRecord} record */
function changesWhatIsShown(record) {
  if (record.type === "characterData") return record.oldValue !== record.target.nodeValue;
  if (record.type === "childList") return joinedText(record.addedNodes) !== joinedText(record.removedNodes);
  const name = record.attributeName ?? "";
  // An attribute that refers to another element may be generated anew at every render.
  if (!/^(class|hidden|style|aria-(?!controls|labelledby|describedby|owns))/.test(name)) return false;
  const element = /** @type {Element} */ (record.target);
  const value = element.getAttribute(name);
  // A message that a script fades in says the same throughout.
  const isFading = name === "style" && [record.oldValue, value].some((style) => /opacity: *0?\.\d/.test(style ?? ""));
  if (isFading) return withoutOpacity(record.oldValue) !== withoutOpacity(value);
  return record.oldValue !== value;
}

/** @param {string | null} style */
function withoutOpacity(style) {
  return (style ?? "").replace(/opacity:[^;]*;?/, "").trim();
}

/**
 * A framework may remove a part and insert one that says the same, which takes two records.
 * @param {MutationRecord[]} records All that one batch has for one node.
 */
function changeWhatIsShownTogether(records) {
  const added = records.map((record) => joinedText(record.addedNodes)).join("");
  const removed = records.map((record) => joinedText(record.removedNodes)).join("");
  const addedNodes = new Set(records.flatMap((record) => [...record.addedNodes]));
  const isReordered = records.some((record) => [...record.removedNodes].some((node) => addedNodes.has(node)));
  return added !== removed || isReordered || records.some((record) => record.type !== "childList" && changesWhatIsShown(record));
}

/** @type {Array<(records: MutationRecord[]) => void>} */
const onMutations = [];

/**
 * Counts a change that the node may have made by itself. One in a recurring callback, or two others, mark it as ticking.
 * @param {Node} node
 * @param {MutationRecord[]} records
 */
function countTick(node, records) {
  const history = changeHistory.get(node);
  if (!history || tickingNodes.has(node) || node === document.body) return;
  const isOpening = lastInputAt > 0 && history.first > lastInputAt && native.now() - lastInputAt < MAX_OPENING_MS;
  if (isOpening && records.every((record) => record.type === "attributes")) return;
  const textLength = node.textContent?.length ?? Infinity;
  if (textLength > MAX_TICKING_TEXT || !changeWhatIsShownTogether(records)) return;
  history.tickedAfter = background.lastRanAt;
  history.ticks += background.active ? 2 : 1;
  if (history.ticks >= 2) tickingNodes.add(node);
}

/** @param {MutationRecord[]} records */
function noteMutations(records) {
  for (const listener of onMutations) listener(records);
  // A framework renders a moment after the timer that asked it to. A focus trap's timer runs all the time, and asks nothing.
  const followsTick = native.now() - background.lastRanAt < RENDER_LAG_MS && isUnprompted();
  /** @type {Map<Node, MutationRecord[]>} */
  const recordsByNode = new Map();
  for (const record of records) {
    const node = record.type === "characterData" ? record.target.parentNode : record.target;
    if (!node) continue;
    const own = recordsByNode.get(node) ?? [];
    own.push(record);
    recordsByNode.set(node, own);
  }
  for (const [node, own] of recordsByNode) {
    changes.all++;
    const isFresh = recordChange(node, MAX_AWAITED_CHANGE_MS);
    if (isFresh && !background.active) {
      changes.awaited++;
      changes.latest = node.nodeName.toLowerCase();
    }
    // One render may change a node several times.
    const followsNewTick = followsTick && changeHistory.get(node)?.tickedAfter !== background.lastRanAt;
    if (background.active || followsNewTick || !isFresh) countTick(node, own);
  }
  if (records.length > 0) notifyActivity();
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
  if (background.active) return;
  const isFresh = recordChange(changes, 3 * MAX_AWAITED_CHANGE_MS);
  if (!isFresh) return;
  changes.awaited++;
  changes.latest = what;
}

// React renders in slices that it queues with a message port, and touches the document only at the end.
intercept(MessagePort.prototype, "postMessage", (original, self, args) => {
  noteWork("rendering");
  return native.apply(original, self, args);
});
listenOnWindow("keydown", noteInput, { capture: true });
listenOnWindow("scroll", () => noteWork("scrolling"), { capture: true, passive: true });

/**
 * Resolves when `start` calls back, or after `ms`.
 * @param {number} ms
 * @param {(done: () => void) => void} start
 * @returns {Promise<void>}
 */
function waitAtMost(ms, start) {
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

/** Resolves after the next animation frame. An iframe that is out of sight is not drawn, so its timeout is short. */
function nextFrame() {
  const timeoutMs = window === window.top ? 1000 : 50;
  return waitAtMost(timeoutMs, (done) => requestFrame(() => native.setTimeout(done, 0)));
}

api.nextFrame = nextFrame;

/** Resolves when the page next does something, or after `timeoutMs`. @param {number} timeoutMs */
function waitForActivity(timeoutMs) {
  return waitAtMost(timeoutMs, (done) => {
    notifyActivity = done;
  });
}

api.waitForActivity = waitForActivity;

const PLACEHOLDER_TEXT = /^(?:(?:loading|connecting|starting|please wait)\b.{0,30}|.{0,30}(?:\.\.\.|…))?$/i;

/**
 * An app may lay itself out unseen, or keep a field of one pixel for screen readers.
 * @param {Element | null | undefined} element
 */
function isNoticeable(element) {
  if (!element?.checkVisibility({ visibilityProperty: true, opacityProperty: true })) return false;
  const { width, height } = element.getBoundingClientRect();
  return width > 1 || height > 1;
}

/** @param {Element | ShadowRoot} root */
function showsAnything(root) {
  const texts = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    const { nodeValue, parentElement } = texts.currentNode;
    if (PLACEHOLDER_TEXT.test(nodeValue?.trim() ?? "")) continue;
    if (isNoticeable(parentElement ?? Reflect.get(root, "host"))) return true;
  }
  const widgets = root.querySelectorAll("img, canvas, video, iframe, input, button, textarea, select");
  return Array.from(widgets).some(isNoticeable);
}

/** Whether the page shows nothing, or only says that it is loading. */
function isBlank() {
  const body = document.body;
  if (!body) return document.documentElement instanceof HTMLElement;
  return !allRoots().some((root) => showsAnything(root instanceof ShadowRoot ? root : body));
}

/** A spinner may stay hidden for a moment, until its own animation shows it. @param {Animation} animation */
function isOrWillBeSeen(animation) {
  const effect = /** @type {KeyframeEffect} */ (animation.effect);
  const style = effect.target && getComputedStyle(effect.target, effect.pseudoElement);
  return style?.visibility === "visible" || effect.getKeyframes().some((frame) => frame.visibility === "visible");
}

/** In how many places the page says that it is working on something. */
function countProgressIndicators() {
  const spinning = runningAnimations().filter(isEndless).filter(isOrWillBeSeen);
  const marked = document.querySelectorAll('[aria-busy="true"], progress:indeterminate, [role="progressbar"]:not([aria-valuenow])');
  const visible = Array.from(marked).filter((element) => element.checkVisibility({ visibilityProperty: true }));
  return spinning.length + visible.length;
}

api.countProgressIndicators = countProgressIndicators;

const showsProgress = () => countProgressIndicators() > 0;

/**
 * Waits for a frame in which nothing happens and nothing is about to, but no longer than `timeoutMs`.
 * @param {number} timeoutMs
 * @param {number[]} inertOrigins The timers of these origins are left out.
 */
api.waitForIdle = async (timeoutMs, inertOrigins) => {
  const deadline = native.now() + timeoutMs;
  for (;;) {
    // retap must see the requests that this timer starts before the next one fires.
    if (await schedule.skipWait()) return { busy: ["a timer"] };
    await restartMovedAnimations();
    followRecordedAnimations();
    const before = changes.awaited;
    const placeholders = placeholderLooks();
    await nextFrame();
    // A transition still has its first value in its first frame.
    if (placeholders !== "") await nextFrame();
    for (const timer of timers.values()) timer.isSkipped = timer.origin !== undefined && inertOrigins.includes(timer.origin);
    const pending = [...timers.values()].filter((timer) => timer.awaited && !timer.isSkipped);
    const busy = [];
    if (document.readyState === "loading") busy.push("the document");
    if (changes.awaited !== before) busy.push(`the page (${changes.latest})`);
    if (pending.length > 0) busy.push(`a ${Math.round(pending[0].delay)} ms timer`);
    if (isStorageBusy()) busy.push("IndexedDB");
    if (awaitedFrames.size > 0 && window === window.top) busy.push("an animation frame");
    const isPlaceholderFading = placeholderLooks() !== placeholders && recordChange(placeholderLooks, MAX_AWAITED_ANIMATION_MS);
    if (settleShortAnimations() > 0 || isPlaceholderFading) busy.push("an animation");
    changes.awaitedAtLastCheck = changes.awaited;
    if (busy.length === 0) return { busy, blank: isBlank(), progress: showsProgress(), timers: timers.size > 0 };
    if (native.now() >= deadline) return { busy };
    if (pending.length > 0 && !config.playback) await waitForActivity(deadline - native.now());
  }
};

/**
 * Lets the page draw a frame, and says whether nothing happened in it. Unlike `waitForIdle`, this fires no timer that
 * the recording may fire later.
 * @param {boolean} isStuck The page has not made its next recorded request, perhaps because an animation has not ended.
 */
api.isQuiet = async (isStuck) => {
  if (isStuck) {
    if (!config.playback?.controlsTimers) {
      const firedTimer = await schedule.skipWait();
      if (firedTimer) return false;
    }
    followRecordedAnimations();
  }
  const before = changes.awaited;
  // A document that waits for a script in its head draws no frame.
  if (document.readyState === "loading") await nextTask();
  else await nextFrame();
  const hasRapidTimer = [...timers.values()].some((timer) => timer.awaited && timer.loggedSite === undefined);
  const isDrawing = awaitedFrames.size > 0 || (isStuck && settleShortAnimations() > 0);
  return changes.awaited === before && !hasRapidTimer && !isDrawing && !isStorageBusy();
};

api.hasActivity = () => changes.awaited !== changes.awaitedAtLastCheck;

/** The count of changes when the page was last read. */
const lastRead = { changes: -1 };

api.isUnchanged = () => changes.all === lastRead.changes;

/**
 * Resolves once the page has changed since it was last read, or after `timeoutMs`.
 * @param {number} timeoutMs
 */
api.waitForChange = async (timeoutMs) => {
  if (changes.all === lastRead.changes) await waitForActivity(timeoutMs);
  await nextFrame();
};
