// Puts the browser context's own clipboard in place of the machine's, which all runs and the user would share.

/** The text of each media type. */
let clipboardContent = config.clipboard;

api.setClipboard = (/** @type {Record<string, string>} */ content) => {
  clipboardContent = content;
};

/** @param {Record<string, string>} content */
function writeClipboard(content) {
  noteEffect("clipboard");
  clipboardContent = content;
  sendReport({ what: "copied", content });
}

/** Throws as the browser does in a frame of another origin that was not given the feature. @param {string} feature */
function requireFeature(feature) {
  if (Reflect.get(document, "featurePolicy")?.allowsFeature(feature) !== false) return;
  throw new DOMException("The Clipboard API has been blocked because of a permissions policy.", "NotAllowedError");
}

intercept(globalThis.Clipboard?.prototype, "writeText", async (_original, _self, [text]) => {
  requireFeature("clipboard-write");
  writeClipboard({ "text/plain": String(text) });
});

intercept(globalThis.Clipboard?.prototype, "write", async (_original, _self, [items]) => {
  requireFeature("clipboard-write");
  /** @type {Record<string, string>} */
  const content = {};
  for (const item of items) {
    for (const type of item.types) {
      const blob = await item.getType(type);
      if (type.startsWith("text/")) content[type] = await blob.text();
    }
  }
  writeClipboard(content);
});

intercept(globalThis.Clipboard?.prototype, "readText", async () => {
  requireFeature("clipboard-read");
  noteEffect("clipboard");
  return clipboardContent["text/plain"] ?? "";
});

intercept(globalThis.Clipboard?.prototype, "read", async () => {
  requireFeature("clipboard-read");
  noteEffect("clipboard");
  const blobs = Object.entries(clipboardContent).map(([type, text]) => [type, new Blob([text], { type })]);
  return blobs.length > 0 ? [new ClipboardItem(Object.fromEntries(blobs))] : [];
});

const nativeExecCommand = Document.prototype.execCommand;

/** The focused element, if it is an input or a text area. */
function focusedTextControl() {
  const field = focusedElement();
  return field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement ? field : null;
}

function selectedText() {
  const field = focusedTextControl();
  if (field?.type === "password") return "";
  const textInField = field?.value.slice(field.selectionStart ?? 0, field.selectionEnd ?? 0);
  return textInField || String(getSelection() ?? "");
}

/** Where the browser sends a clipboard event: to what is being edited, else to the start of the selection. */
function clipboardTarget() {
  const focused = focusedElement();
  if (focused && takesText(focused)) return focused;
  const start = getSelection()?.anchorNode;
  const selected = start instanceof Element ? start : start?.parentElement;
  return selected ?? focused ?? document.documentElement;
}

/**
 * Offers a copy, a cut or a paste to the app, and says whether it left that to the browser.
 * @param {string} type
 * @param {EventTarget} target
 * @param {DataTransfer} clipboardData
 */
function offerClipboardEvent(type, target, clipboardData) {
  return target.dispatchEvent(new ClipboardEvent(type, { clipboardData, bubbles: true, cancelable: true, composed: true }));
}

/**
 * Edits the focused field, unless the app does so itself on `beforeinput`.
 * @param {InputEventInit} announcement
 * @param {string} command
 * @param {string} [text]
 */
function editFocusedField(announcement, command, text) {
  const field = focusedElement();
  if (!field || !takesText(field)) return;
  const event = new InputEvent("beforeinput", { ...announcement, bubbles: true, cancelable: true, composed: true });
  if (field.dispatchEvent(event)) native.apply(nativeExecCommand, document, [command, false, text]);
}

/**
 * @param {string} type `copy` or `cut`.
 * @param {EventTarget} target
 */
function copySelection(type, target) {
  const data = new DataTransfer();
  if (!offerClipboardEvent(type, target, data)) {
    const entries = data.types.map((mediaType) => [mediaType, data.getData(mediaType)]);
    if (entries.length > 0) writeClipboard(Object.fromEntries(entries));
    return;
  }
  const text = selectedText();
  if (text === "") return;
  writeClipboard({ "text/plain": text });
  if (type === "cut") editFocusedField({ inputType: "deleteByCut" }, "delete");
}

/** @param {EventTarget} target */
function pasteClipboard(target) {
  const dataTransfer = new DataTransfer();
  for (const [mediaType, text] of Object.entries(clipboardContent)) dataTransfer.setData(mediaType, text);
  if (!offerClipboardEvent("paste", target, dataTransfer)) return;
  let text = clipboardContent["text/plain"];
  if (!text) return;
  const control = focusedTextControl();
  if (control instanceof HTMLInputElement) text = text.replace(/[\r\n]+$/, "").replace(/\r\n|[\r\n]/g, " ");
  const content = control ? { data: text } : { dataTransfer };
  editFocusedField({ inputType: "insertFromPaste", ...content }, "insertText", text);
}

// The browser's own event is tied to the machine's clipboard, so the app gets a stand-in.
for (const type of ["copy", "cut", "paste"]) {
  const replaceEvent = (/** @type {Event} */ event) => {
    if (!event.isTrusted) return;
    event.preventDefault();
    event.stopImmediatePropagation();
    if (type === "paste") pasteClipboard(clipboardTarget());
    else copySelection(type, clipboardTarget());
  };
  listenOnWindow(type, replaceEvent, { capture: true });
}

// A cut deletes through `execCommand`, which the browser does not run inside another call of it.
intercept(Document.prototype, "execCommand", (original, self, args) => {
  const command = String(args[0]).toLowerCase();
  if (self !== document || !["copy", "cut"].includes(command)) return native.apply(original, self, args);
  copySelection(command, clipboardTarget());
  return true;
});
