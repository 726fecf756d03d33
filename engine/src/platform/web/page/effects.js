// Records the effects of a tap that no snapshot shows, so that a copy button is not reported as dead.

const latestTap = {
  /** Null until this document is tapped. @type {Set<string> | null} */
  effects: null,
  /** @type {EventTarget | null} */
  target: null,
  /** @type {Element | null} */
  focus: null,
};

/** @param {string} effect */
function noteEffect(effect) {
  if (!background.active) latestTap.effects?.add(effect);
}

/** @param {Node | null} node */
function changesByItself(node) {
  while (node && !tickingNodes.has(/** @type {Element} */ (node))) node = node.parentNode;
  return node !== null;
}

const tapObserver = new MutationObserver((records) => {
  if (records.every((record) => changesByItself(record.target))) return;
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

listenPassively("pointerdown", (event) => {
  latestTap.effects = new Set();
  latestTap.target = event.composedPath()[0];
  for (const root of allRoots()) {
    tapObserver.observe(root, { subtree: true, childList: true, attributes: true, characterData: true });
  }
});
listenPassively("click", () => {
  latestTap.focus = focusedElement();
  const known = new Set(timers.keys());
  native.setTimeout(() => {
    if ([...timers.keys()].some((id) => !known.has(id))) noteEffect("timer");
    if (focusedElement() !== latestTap.focus) noteEffect("focus");
  }, 0);
});
for (const type of ["scroll", "toggle", "invalid", "submit", "reset", "change", "play", "pause", "copy", "fullscreenchange"]) {
  listenPassively(type, () => noteEffect(type));
}

/** @type {Array<[unknown, string, string[]]>} */
const INVISIBLE_EFFECTS = [
  [Document.prototype, "clipboard", ["execCommand"]],
  [Storage.prototype, "storage", ["setItem", "removeItem", "clear"]],
  [globalThis.IDBDatabase?.prototype, "storage", ["transaction"]],
  [History.prototype, "history", ["pushState", "replaceState", "back", "forward", "go"]],
  [globalThis, "window", ["print", "open", "scrollTo", "scroll", "scrollBy", "close"]],
  [Element.prototype, "view", ["scrollIntoView", "scrollTo", "requestFullscreen"]],
  [Navigator.prototype, "device", ["share", "vibrate"]],
  [globalThis.Geolocation?.prototype, "device", ["getCurrentPosition", "watchPosition"]],
  [globalThis.Notification, "device", ["requestPermission"]],
  [HTMLMediaElement.prototype, "sound", ["play"]],
  [globalThis.AudioScheduledSourceNode?.prototype, "sound", ["start"]],
];
for (const [owner, effect, names] of INVISIBLE_EFFECTS) {
  for (const name of names) {
    intercept(owner, name, (original, self, args) => {
      noteEffect(effect);
      return native.apply(original, self, args);
    });
  }
}

intercept(Element.prototype, "animate", (original, self, args) => {
  // retap itself animates the caret, to hide it from screenshots.
  if (!args[0]?.caretColor) noteEffect("view");
  return native.apply(original, self, args);
});

/** The effects of the latest tap. A handler may have drawn on a canvas or in a frame, which counts as "unseen". */
function tapEffects() {
  if (!latestTap.effects) return undefined;
  const isHandled = latestTap.target instanceof Element && wiringOf(latestTap.target) !== "none";
  const effects = [...latestTap.effects];
  if (isHandled && document.querySelector("canvas, iframe")) effects.push("unseen");
  return effects;
}
