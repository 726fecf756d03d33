// The recorder's toolbar, and pointing at an element. Both live in a closed shadow root that only this world can reach.

/** @type {Array<[Pointing, string, string]>} */
const POINTING_BUTTONS = [
  ["visible", "Visible", "Click what must be visible"],
  ["text", "Text", "Click the text to check"],
  ["value", "Value", "Click the field or checkbox to check"],
  ["hover", "Hover", "Click what the pointer must rest on"],
];
const POINTING_KEY = "F8";

const overlayHost = document.createElement("retap-recorder");
const overlay = {
  host: overlayHost,
  root: overlayHost.attachShadow({ mode: "closed" }),
  bar: document.createElement("div"),
  message: document.createElement("p"),
  outline: document.createElement("div"),
  /** @type {Map<HTMLElement, () => void>} */
  actions: new Map(),
  /** @type {Pointing | null} */
  pointing: null,
  status: "",
  /** The pointer went down for the recorder, so the rest of that click is not for the app either. */
  ownsClick: false,
};

/**
 * @param {string} label
 * @param {() => void} action
 */
function addToolbarButton(label, action) {
  const button = document.createElement("span");
  button.className = "button";
  button.textContent = label;
  overlay.actions.set(button, action);
  overlay.bar.append(button);
  return button;
}

function buildOverlay() {
  const { root } = overlay;
  overlay.outline.className = "outline";
  root.append(overlay.outline);
  if (window !== window.top) return;

  overlay.bar.className = "bar";
  overlay.bar.append(overlay.message);
  for (const [pointing, label] of POINTING_BUTTONS) {
    const toggle = () => choosePointing(overlay.pointing === pointing ? null : pointing);
    addToolbarButton(label, toggle).dataset.pointing = pointing;
  }
  addToolbarButton("Undo", () => sendGesture({ what: "undo" }));
  addToolbarButton("Move", () => overlay.bar.classList.toggle("left"));
  addToolbarButton("Save", () => sendGesture({ what: "finish" })).classList.add("save");
  root.append(overlay.bar);
}

/** A popup's overlay moves from its first, blank document to the next, and loses its styles on the way. */
function mountOverlay() {
  document.documentElement.append(overlay.host);
  // No Content Security Policy applies to a constructed sheet.
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(recorderConfig.styles);
  overlay.root.adoptedStyleSheets = [sheet];
}

/** Shows the overlay above everything, the app's dialogs too. A frame has one only while the person points. */
function drawOverlay() {
  const { host, pointing } = overlay;
  const prompt = POINTING_BUTTONS.find(([kind]) => kind === pointing)?.[2];
  overlay.message.textContent = prompt ? `${prompt}. Esc cancels.` : overlay.status;
  for (const button of overlay.actions.keys()) button.classList.toggle("chosen", button.dataset.pointing === pointing);
  if (!pointing) overlay.outline.hidden = true;
  if (window !== window.top && !pointing) return host.remove();
  if (document.readyState === "loading" || !(document.documentElement instanceof HTMLHtmlElement)) return;
  if (host.parentNode !== document.documentElement) mountOverlay();
  host.popover = "manual";
  host.togglePopover(false);
  host.togglePopover(true);
}

/** retap passes the choice on to the other frames and tabs. @param {Pointing | null} pointing */
function choosePointing(pointing) {
  overlay.pointing = pointing;
  drawOverlay();
  sendGesture({ what: "pointing", pointing });
}

/**
 * A modal dialog makes the toolbar inert, so clicks are matched by where they land and not by their target.
 * @param {Element} element
 * @param {MouseEvent} event
 */
function isUnderPointer(element, { clientX, clientY }) {
  const { left, right, top, bottom } = element.getBoundingClientRect();
  return clientX >= left && clientX < right && clientY >= top && clientY < bottom;
}

onRealInput("pointerdown", (/** @type {PointerEvent} */ event) => {
  const isOnToolbar = isUnderPointer(overlay.bar, event);
  const { pointing } = overlay;
  overlay.ownsClick = isOnToolbar || pointing !== null;
  if (!overlay.ownsClick) return;
  swallow(event);
  if (isOnToolbar) {
    const [, action] = [...overlay.actions].find(([button]) => isUnderPointer(button, event)) ?? [];
    action?.();
    return;
  }
  const spot = askPage({ ask: "spot", point: pointOf(event) })?.spot;
  choosePointing(null);
  sendGesture(spot ? { what: "pointed", pointing, spot } : { what: "unreadable" });
});

for (const type of ["mousedown", "pointerup", "mouseup", "click", "dblclick", "auxclick", "contextmenu"]) {
  onRealInput(type, (/** @type {MouseEvent} */ event) => {
    if (overlay.ownsClick) swallow(event);
  });
}

onRealInput("pointermove", (/** @type {PointerEvent} */ event) => {
  const [target] = event.composedPath();
  if (!overlay.pointing || !(target instanceof Element)) return;
  const { x, y, width, height } = target.getBoundingClientRect();
  Object.assign(overlay.outline.style, { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` });
  overlay.outline.hidden = isUnderPointer(overlay.bar, event);
});

onRealInput("pointerout", () => {
  overlay.outline.hidden = true;
});

onRealInput("keydown", (/** @type {KeyboardEvent} */ event) => {
  // Enter and Space cause clicks too.
  overlay.ownsClick = false;
  if (event.key === POINTING_KEY) {
    const current = POINTING_BUTTONS.findIndex(([kind]) => kind === overlay.pointing);
    choosePointing(POINTING_BUTTONS[current + 1]?.[0] ?? null);
    swallow(event);
  } else if (event.key === "Escape" && overlay.pointing) {
    choosePointing(null);
    swallow(event);
  }
});

// A dialog or a popover that opens would lie on top of the toolbar.
onRealInput("toggle", (/** @type {Event} */ event) => {
  if (event.target !== overlay.host) drawOverlay();
});
onRealInput("readystatechange", drawOverlay);
