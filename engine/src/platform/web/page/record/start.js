// Starts the recorder in each document of a window, and gives retap its entry points.

/** Draws the toolbar again if the app has removed it. */
const toolbarGuard = new MutationObserver(() => {
  if (window === window.top && !overlay.host.isConnected) drawOverlay();
});

/** `document.open` erases a window's listeners, but not an observer. */
const listenerGuard = new MutationObserver(attachRecorder);

function reportTraversal() {
  sendGesture({ what: "pageTraverses" });
}

function attachRecorder() {
  for (const [type, listener] of inputListeners) window.addEventListener(type, listener, { capture: true });
  window.addEventListener(`${recorderConfig.channel}-traversal`, reportTraversal);
  listenerGuard.observe(document, { childList: true });
  if (document.documentElement) toolbarGuard.observe(document.documentElement, { childList: true });
  drawOverlay();
}

Reflect.set(globalThis, "recorder", {
  attach: attachRecorder,
  read: () => JSON.stringify(askPage({ ask: "spot" })?.spot ?? null),
  show: (/** @type {{pointing?: Pointing | null, status?: string}} */ changes) => {
    Object.assign(overlay, changes);
    drawOverlay();
  },
});

buildOverlay();
attachRecorder();

// A router may use this in place of `history`.
Reflect.get(window, "navigation")?.addEventListener("navigate", (/** @type {any} */ event) => {
  if (event.isTrusted && event.navigationType === "traverse" && !event.userInitiated) reportTraversal();
});
