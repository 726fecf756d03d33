// Tracks work on IndexedDB, caches and private files, since a reload would cut it off.

/** Work that goes on this long without a pause is a sync that never ends. */
const MAX_AWAITED_STORAGE_MS = 15_000;
const STORAGE_PAUSE_MS = 250;

const storageWork = { open: 0, since: 0, lastAt: -Infinity, isReported: false };

function isStorageBusy() {
  return storageWork.open > 0 && native.now() - storageWork.since < MAX_AWAITED_STORAGE_MS;
}

/** retap asks a document whether it is busy. A worker may be too busy to answer, so it reports each change. */
function reportStorage() {
  const busy = isStorageBusy();
  if (typeof document !== "undefined" || busy === storageWork.isReported) return;
  storageWork.isReported = busy;
  sendReport({ what: "storage", busy });
  if (busy) native.setTimeout(reportStorage, MAX_AWAITED_STORAGE_MS);
}

/** Counts one piece of work, and returns the function that ends it. */
function beginStorageWork() {
  timerWatch.effects++;
  if (background.active) return () => {};
  const now = native.now();
  if (storageWork.open === 0 && now - storageWork.lastAt > STORAGE_PAUSE_MS) storageWork.since = now;
  storageWork.open++;
  reportStorage();
  let hasEnded = false;
  return () => {
    if (hasEnded) return;
    hasEnded = true;
    // A task later, so that the work that this one's handlers begin is counted first.
    native.setTimeout(() => {
      storageWork.open--;
      storageWork.lastAt = native.now();
      reportStorage();
    }, 0);
  };
}

/** @type {Array<[unknown, string, string[]]>} */
const STORAGE_EVENTS = [
  [globalThis.IDBDatabase?.prototype, "transaction", ["complete", "abort"]],
  [globalThis.IDBFactory?.prototype, "open", ["success", "error", "blocked"]],
  [globalThis.IDBFactory?.prototype, "deleteDatabase", ["success", "error", "blocked"]],
];
for (const [owner, name, endings] of STORAGE_EVENTS) {
  intercept(owner, name, (original, self, args) => {
    const work = native.apply(original, self, args);
    const end = beginStorageWork();
    for (const type of endings) native.apply(native.listen, work, [type, end]);
    return work;
  });
}

/** @type {Array<[unknown, string[]]>} */
const STORAGE_PROMISES = [
  [globalThis.CacheStorage?.prototype, ["open", "delete"]],
  [globalThis.Cache?.prototype, ["delete"]],
  [globalThis.StorageManager?.prototype, ["getDirectory"]],
  [globalThis.FileSystemDirectoryHandle?.prototype, ["getFileHandle", "getDirectoryHandle", "removeEntry"]],
  [globalThis.FileSystemFileHandle?.prototype, ["createWritable", "getFile"]],
  [globalThis.FileSystemWritableFileStream?.prototype, ["write"]],
  [globalThis.Blob?.prototype, ["text", "arrayBuffer"]],
];
for (const [owner, names] of STORAGE_PROMISES) {
  for (const name of names) {
    // The page gets the promise that follows, so that a rejection which it does not handle is still reported.
    intercept(owner, name, (original, self, args) => {
      const work = native.apply(original, self, args);
      return work.finally(beginStorageWork());
    });
  }
}
intercept(globalThis.WritableStream?.prototype, "close", (original, self, args) => {
  const closing = native.apply(original, self, args);
  const isFile = globalThis.FileSystemWritableFileStream && self instanceof FileSystemWritableFileStream;
  return isFile ? closing.finally(beginStorageWork()) : closing;
});
