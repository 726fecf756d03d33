// Tells what a tap set off from what merely happened beside it, so that a copy button is not reported as dead and a
// dead button is not excused by a ripple, a poll or a listener that hears every tap.

/** The events of a tap that come before its click. */
const PRESS_EVENT = /^(?:(?:pointer|mouse)(?:down|up)|touch(?:start|end)|focus(?:in)?)$/;
/** The events of the field that a press takes the focus from. */
const LEAVING_EVENT = /^(?:blur|focusout|change)$/;
/** Classes and attributes by which a page only shows where the pointer and the focus are. */
const POINTER_STATE = /focus|hover|ripple|mouse|pointer|keyboard|touch|whatin|aria-describedby/i;
const DECORATIONS = "[class*=ripple i]:empty, [class*=ripple i]:not(a, button, [role]), [role=tooltip]";
/** Marks a control as the chosen one of several. A tap on it has nothing to change. */
const CURRENT_CLASS = /(?:^|[\s_-])(?:active|selected|current|disabled|checked)(?:$|\s)/i;
/** A longer timer that a page-wide listener starts only counts how long the user has been away. */
const MAX_REACTION_DELAY_MS = 5000;

const latestTap = {
  /** Null until this document is tapped. @type {Set<string> | null} */
  effects: null,
  /** What happened meanwhile for other reasons. @type {Set<string>} */
  sideEffects: new Set(),
  /** @type {EventTarget | null} */
  target: null,
  /** @type {Element | null} */
  focus: null,
  hasClicked: false,
  /** The click queued work, which may run just after a timer of the page's own. */
  hasQueuedWork: false,
};

/** For each event, the targets whose listeners asked what was tapped. @type {WeakMap<Event, Set<EventTarget | null>>} */
const askedForTarget = new WeakMap();
const nativeComposedPath = Event.prototype.composedPath;

/** @type {ProxyHandler<any>["apply"]} */
const noteAskingForTarget = (original, event, args) => {
  const answer = native.apply(original, event, args);
  if (latestTap.effects) askedForTarget.set(event, (askedForTarget.get(event) ?? new Set()).add(event.currentTarget));
  return answer;
};
intercept(Event.prototype, "composedPath", noteAskingForTarget);
for (const name of ["target", "srcElement"]) {
  const getter = Object.getOwnPropertyDescriptor(Event.prototype, name)?.get;
  if (getter) Object.defineProperty(Event.prototype, name, { get: new Proxy(getter, { apply: noteAskingForTarget }) });
}

/**
 * Who is running now:
 * - "background": a timer of the page's own;
 * - "bystander": a listener that does the same for any tap, since it is on the whole page and has not asked what was
 *   tapped, or hears that another element loses the focus;
 * - "page": a listener on the whole page that has asked, which may be a delegated handler;
 * - "control": anything else.
 *
 * The browser keeps `event` set through the microtasks that follow a listener, so mutation observers can ask too.
 * @returns {{runner: "background" | "bystander" | "page" | "control", phase: "press" | "click" | "later"}}
 */
function currentWork() {
  const event = globalThis.event;
  if (event?.isTrusted && !latestTap.hasClicked && LEAVING_EVENT.test(event.type)) {
    return { runner: "bystander", phase: "press" };
  }
  const isPress = event?.isTrusted && PRESS_EVENT.test(event.type);
  if (!event?.isTrusted || !(isPress || event.type === "click" || event.type === "submit")) {
    const isInBackground = background.active || lateTimer.isRunning || (isUnprompted() && !latestTap.hasQueuedWork);
    return { runner: isInBackground ? "background" : "control", phase: "later" };
  }
  const phase = isPress ? "press" : "click";
  /** @type {Array<EventTarget | null>} */
  const wholePage = [globalThis, document, document.documentElement, document.body];
  if (!wholePage.includes(event.currentTarget) || event.type === "submit") return { runner: "control", phase };
  return { runner: askedForTarget.get(event)?.has(event.currentTarget) ? "page" : "bystander", phase };
}

/** @param {string} effect */
function noteEffect(effect) {
  timerWatch.effects++;
  if (!latestTap.effects) return;
  const { runner, phase } = currentWork();
  const isBeside = runner === "background" || runner === "bystander" || (runner === "page" && phase === "press");
  (isBeside ? latestTap.sideEffects : latestTap.effects).add(effect);
}

/** @param {Node | null} node */
function changesByItself(node) {
  while (node && !tickingNodes.has(/** @type {Element} */ (node))) node = node.parentNode;
  return node !== null;
}

/** A node of a frame is no instance of this window's `Element`. @param {Node} node */
function isDecoration(node) {
  const element = node.nodeType === Node.ELEMENT_NODE ? /** @type {Element} */ (node) : node.parentElement;
  if (!element) return false;
  return Boolean(element.closest(DECORATIONS) ?? element.querySelector(":scope > [role=tooltip]:only-child"));
}

/** @param {MutationRecord} record */
function onlyDecorates(record) {
  const moved = [...record.addedNodes, ...record.removedNodes];
  return (moved.length > 0 && moved.every(isDecoration)) || isDecoration(record.target);
}

/** Whether an attribute kept its value, or changed only to follow the pointer or the focus. @param {MutationRecord} record */
function onlyFollowsPointer({ type, target, attributeName, oldValue }) {
  if (type !== "attributes" || !attributeName) return false;
  const value = /** @type {Element} */ (target).getAttribute(attributeName);
  if (attributeName !== "class") return value === oldValue || POINTER_STATE.test(attributeName);
  const before = (oldValue ?? "").split(/\s+/);
  const after = (value ?? "").split(/\s+/);
  const changed = [...before, ...after].filter((name) => name && before.includes(name) !== after.includes(name));
  return changed.every((name) => POINTER_STATE.test(name));
}

/** @param {MutationRecord} record */
function isTapsOwnMutation(record) {
  const { runner, phase } = currentWork();
  if (runner === "background" || runner === "bystander" || onlyDecorates(record)) return false;
  // A handler that sets what is already set has done its job.
  if (phase === "click") return true;
  if (onlyFollowsPointer(record)) return false;
  if (phase === "later") return latestTap.hasQueuedWork || !changesByItself(record.target);
  const isRoot = record.target === document.body || record.target === document.documentElement;
  return !(runner === "page" && isRoot && record.type === "attributes");
}

const tapObserver = new MutationObserver((records) => {
  if (!records.some(isTapsOwnMutation)) {
    latestTap.sideEffects.add("markup");
    return;
  }
  latestTap.effects?.add("markup");
  tapObserver.disconnect();
});

onInput.push(() => {
  latestTap.effects = null;
  tapObserver.disconnect();
});

/**
 * @param {string} type
 * @param {(event: Event) => void} listener
 */
function listenPassively(type, listener) {
  listenOnWindow(type, listener, { capture: true, passive: true });
}

function frameElements() {
  return /** @type {HTMLIFrameElement[]} */ (queryAllRoots("iframe"));
}

/** @param {EventTarget | null} target */
function isAlreadyCurrent(target) {
  const control = target instanceof Element ? target.closest("a, button, [role]") : null;
  if (!control) return false;
  if (control.matches("[aria-current]:not([aria-current=false]), [data-state=active], [data-state=on]")) return true;
  const item = control.parentElement?.localName === "li" ? control.parentElement : null;
  return [control, item].some((element) => CURRENT_CLASS.test(element?.getAttribute("class") ?? ""));
}

/**
 * Whether the control is a text that only shows more under the pointer, as an age that has the date in a tooltip does.
 * @param {EventTarget | null} target
 */
function isOnlyForHovering(target) {
  const control = target instanceof Element ? target.closest("button, [role=button]") : null;
  if (!control) return false;
  if (getComputedStyle(control).cursor === "help") return true;
  const hearsPointer = hasListener(control, ["mouseenter", "mouseover", "pointerenter"]);
  return hearsPointer && !hasListener(control, TAP_EVENTS) && /\S/.test(control.textContent ?? "");
}

listenPassively("pointerdown", (event) => {
  const [target] = native.apply(nativeComposedPath, event, []);
  latestTap.effects = new Set();
  if (isAlreadyCurrent(target)) latestTap.effects.add("current");
  if (isOnlyForHovering(target)) latestTap.effects.add("hover");
  latestTap.sideEffects = new Set();
  latestTap.target = target;
  latestTap.hasClicked = false;
  latestTap.hasQueuedWork = false;
  const frameDocuments = frameElements().flatMap((frame) => frame.contentDocument ?? []);
  for (const root of [...allRoots(), ...frameDocuments]) {
    tapObserver.observe(root, { subtree: true, childList: true, attributeOldValue: true, characterData: true });
  }
});
listenPassively("click", () => {
  latestTap.hasClicked = true;
  latestTap.focus = focusedElement();
  native.setTimeout(() => {
    if (focusedElement() !== latestTap.focus) latestTap.effects?.add("focus");
  }, 0);
});
for (const type of ["scroll", "toggle", "invalid", "reset", "change", "play", "pause", "copy", "fullscreenchange"]) {
  listenPassively(type, () => noteEffect(type));
}

/** Notes that a click has queued work, and says whether it has. @param {number} delay */
function noteQueuedWork(delay) {
  timerWatch.effects++;
  if (!latestTap.effects) return false;
  const { runner, phase } = currentWork();
  if (phase !== "click" || runner === "bystander") return false;
  if (runner === "page" && delay > MAX_REACTION_DELAY_MS) return false;
  latestTap.hasQueuedWork = true;
  return true;
}

for (const name of ["setTimeout", "setInterval"]) {
  intercept(globalThis, name, (original, self, args) => {
    const delay = Number(args[1]) || 0;
    // A timer that the step waits for is judged by what it does.
    const isAwaited = name === "setTimeout" && delay <= MAX_AWAITED_DELAY_MS;
    if (noteQueuedWork(delay) && !isAwaited) latestTap.effects?.add("timer");
    return native.apply(original, self, args);
  });
}
for (const [owner, name] of /** @type {const} */ ([[globalThis, "requestAnimationFrame"], [MessagePort.prototype, "postMessage"]])) {
  intercept(owner, name, (original, self, args) => {
    noteQueuedWork(0);
    return native.apply(original, self, args);
  });
}

/** A page-wide listener that tells another site about a tap is counting visitors. @param {URL | null} url */
function noteRequestEffect(url) {
  const isCounting = url?.hostname !== location.hostname && currentWork().runner === "page";
  if (isCounting) latestTap.sideEffects.add("request");
  else noteEffect("request");
}

/** @type {Array<[unknown, string, string[]]>} */
const INVISIBLE_EFFECTS = [
  [Document.prototype, "clipboard", ["execCommand"]],
  [Storage.prototype, "storage", ["setItem", "removeItem", "clear"]],
  [globalThis.IDBDatabase?.prototype, "storage", ["transaction"]],
  [History.prototype, "history", ["pushState", "replaceState", "back", "forward", "go"]],
  [globalThis, "window", ["print", "open", "scrollTo", "scroll", "scrollBy", "close"]],
  [Element.prototype, "view", ["scrollIntoView", "scrollTo", "scrollBy", "requestFullscreen"]],
  [CSSStyleSheet.prototype, "view", ["replace", "replaceSync", "deleteRule"]],
  [HTMLInputElement.prototype, "view", ["showPicker", "select", "setSelectionRange"]],
  [HTMLTextAreaElement.prototype, "view", ["select", "setSelectionRange"]],
  [Selection.prototype, "view", ["addRange", "selectAllChildren", "setBaseAndExtent"]],
  [Navigator.prototype, "device", ["share", "vibrate"]],
  [globalThis.MediaDevices?.prototype, "device", ["getUserMedia", "getDisplayMedia"]],
  [globalThis.Geolocation?.prototype, "device", ["getCurrentPosition", "watchPosition"]],
  [globalThis.Notification, "device", ["requestPermission"]],
  [globalThis, "device", ["showOpenFilePicker", "showSaveFilePicker", "showDirectoryPicker"]],
  [HTMLMediaElement.prototype, "sound", ["play", "pause"]],
  [globalThis.AudioScheduledSourceNode?.prototype, "sound", ["start"]],
  [globalThis.SpeechSynthesis?.prototype, "sound", ["speak"]],
  [WebSocket.prototype, "request", ["send"]],
  [Worker.prototype, "worker", ["postMessage"]],
  [CanvasRenderingContext2D.prototype, "drawing", ["clearRect", "strokeRect"]],
];
for (const [owner, names] of DRAWING_CALLS) INVISIBLE_EFFECTS.push([owner, "drawing", names]);
for (const [owner, effect, names] of INVISIBLE_EFFECTS) {
  for (const name of names) {
    intercept(owner, name, (original, self, args) => {
      noteEffect(effect);
      return native.apply(original, self, args);
    });
  }
}

intercept(Element.prototype, "animate", (original, self, args) => {
  // retap itself animates the caret, to hide it from screenshots, and captions, to test what they cover.
  const isOurs = args[0]?.caretColor || args[0]?.pointerEvents;
  if (latestTap.effects && !isOurs && !isDecoration(self)) noteEffect("view");
  return native.apply(original, self, args);
});

/** Whether a handler could have changed something that cannot be watched: another site's frame, or a canvas in motion. */
function hasUnwatchedParts() {
  const isForeign = (/** @type {HTMLIFrameElement} */ frame) => !frame.contentDocument && isNoticeable(frame);
  const isMoving = (/** @type {Element} */ canvas) => evidence.moving.has(canvas);
  return frameElements().some(isForeign) || queryAllRoots("canvas").some(isMoving);
}

/** What the latest tap set off, and what happened beside it. */
function tapEffects() {
  if (!latestTap.effects) return {};
  const effects = [...latestTap.effects];
  const isHandled = latestTap.target instanceof Element && hasHandlerNearby(latestTap.target);
  if (effects.length === 0 && isHandled && hasUnwatchedParts()) effects.push("unseen");
  return { tapEffects: effects, sideEffects: [...latestTap.sideEffects] };
}

/** The pointer often lands on an icon inside the control that listens. @param {Element} tapped */
function hasHandlerNearby(tapped) {
  return ["own", "delegated"].includes(wiringOf(tapped.closest("a, button, [role]") ?? tapped));
}
