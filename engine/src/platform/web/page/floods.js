// Keeps a page that logs or throws without end from filling the pipe, where every answer would queue behind it.

/** One more than retap keeps, so that it can tell that some were lost. */
const MAX_REPORTS = 1001;
const MAX_LOGGED_TEXT = 100_000;

const CONSOLE_METHODS = [
  "log", "debug", "info", "warn", "error", "trace", "dir", "dirxml", "table", "count",
  "group", "groupCollapsed", "groupEnd", "assert",
];

const reported = { lines: 0, exceptions: 0 };
onInput.push(() => {
  reported.lines = 0;
  reported.exceptions = 0;
});

for (const name of CONSOLE_METHODS) {
  intercept(console, name, (original, self, args) => {
    const isPassingAssertion = name === "assert" && args[0];
    if (isPassingAssertion) return undefined;
    reported.lines++;
    if (reported.lines > MAX_REPORTS) return undefined;
    const shortened = args.map((value) => (typeof value === "string" ? value.slice(0, MAX_LOGGED_TEXT) : value));
    return native.apply(original, self, shortened);
  });
}

for (const type of ["error", "unhandledrejection"]) {
  const suppressExcess = (/** @type {Event} */ event) => {
    reported.exceptions++;
    if (reported.exceptions > MAX_REPORTS) event.preventDefault();
  };
  listenOnWindow(type, suppressExcess);
}
