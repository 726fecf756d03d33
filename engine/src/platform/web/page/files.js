// Tracks the reading and scaling of a chosen file, which an uploader does before it sends anything.

/** An image whose source is taken away never reports that it is done. */
const MAX_AWAITED_DECODING_MS = 2000;

/**
 * Counts work until its target has had one of these events.
 * @param {EventTarget} target
 * @param {string[]} endings
 */
function awaitEvent(target, endings) {
  const end = beginStorageWork();
  for (const type of endings) native.apply(native.listen, target, [type, end, { once: true }]);
  return end;
}

for (const name of ["readAsArrayBuffer", "readAsBinaryString", "readAsDataURL", "readAsText"]) {
  intercept(FileReader.prototype, name, (original, reader, args) => {
    const result = native.apply(original, reader, args);
    awaitEvent(reader, ["loadend"]);
    return result;
  });
}

intercept(HTMLCanvasElement.prototype, "toBlob", (original, canvas, args) => {
  const [callback, ...rest] = args;
  if (typeof callback !== "function") return native.apply(original, canvas, args);
  const onEncoded = (/** @type {Blob | null} */ blob) => {
    end();
    callback(blob);
  };
  const result = native.apply(original, canvas, [onEncoded, ...rest]);
  const end = beginStorageWork();
  return result;
});

const setImageSource = Object.getOwnPropertyDescriptor(HTMLImageElement.prototype, "src")?.set;
if (setImageSource) {
  /** @type {ProxyHandler<any>["apply"]} */
  const apply = (original, image, args) => {
    native.apply(original, image, args);
    // An image that is in no document is loaded for a script's sake.
    const isDecoding = !image.isConnected && image.loading !== "lazy" && image.src.startsWith("blob:");
    if (isDecoding) native.setTimeout(awaitEvent(image, ["load", "error"]), MAX_AWAITED_DECODING_MS);
  };
  Object.defineProperty(HTMLImageElement.prototype, "src", { set: new Proxy(setImageSource, { apply }) });
}
