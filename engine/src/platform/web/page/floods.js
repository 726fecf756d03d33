// Keeps a page that logs or throws without end from filling the pipe, where every answer would queue behind it.

/** One more than retap keeps, so that it can tell that some were lost. */
const MAX_REPORTS = 1001;
const MAX_LOGGED_TEXT = 100_000;

const reported = { lines: 0, exceptions: 0 };
onInput.push(() => Object.assign(reported, { lines: 0, exceptions: 0 }));

for (const name of ["log", "debug", "info", "warn", "error", "trace", "dir", "dirxml", "table", "count", "group", "groupCollapsed", "groupEnd", "assert"]) {
  intercept(console, name, (original, self, args) => {
    if ((name === "assert" && args[0]) || ++reported.lines > MAX_REPORTS) return undefined;
    return native.apply(original, self, args.map((it) => (typeof it === "string" ? it.slice(0, MAX_LOGGED_TEXT) : it)));
  });
}

for (const type of ["error", "unhandledrejection"]) {
  const silenceFlood = (/** @type {Event} */ event) => {
    if (++reported.exceptions > MAX_REPORTS) event.preventDefault();
  };
  listenOnWindow(type, silenceFlood);
}
