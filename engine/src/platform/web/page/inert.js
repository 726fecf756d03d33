// Reports whether each awaited timer did anything, and waits for those that an idle wait has left out.

/** A shorter timer ends while the screen is read. */
const MIN_SKIPPED_DELAY_MS = 50;
/** A callback that sets a flag or releases a lock may end a pause in which the page ignores taps. */
const MAY_END_PAUSE = /[^=!<>]=\s*(?:true|false|null|undefined|void 0|![01]|0\b|["'`])|--|-=|\b(?:delete|clear)\b/;
/** Bound functions and those that settle a promise all have this source, so it says nothing about them. */
const NATIVE_SOURCE = "[native code]";
const CALLS_FUNCTION = /(?:=>|\{)[^]*[\w$\])]\s*\(/;
const STACK_DEPTH = 12;
const MAX_COMPARED_FIELDS = 500;

const NativeError = Error;
/** The origins whose timers have done something in this document. They are not watched again. @type {Set<number>} */
const activeOrigins = new Set();
/**
 * For each origin whose callback calls other code, what was tapped when it last set a timer.
 * @type {Map<number, EventTarget | null>}
 */
const tappedByOrigin = new Map();

/** The calling code, whatever the page has set up for stack traces. */
function callStack() {
  const { stackTraceLimit, prepareStackTrace } = NativeError;
  const isFormattedByPage = prepareStackTrace !== undefined;
  Reflect.set(NativeError, "stackTraceLimit", STACK_DEPTH);
  if (isFormattedByPage) Reflect.set(NativeError, "prepareStackTrace", undefined);
  const stack = String(new NativeError().stack);
  Reflect.set(NativeError, "stackTraceLimit", stackTraceLimit);
  if (isFormattedByPage) Reflect.set(NativeError, "prepareStackTrace", prepareStackTrace);
  return stack;
}

/** @type {typeof timerWatch.originOf} */
function originOf(callback, delay) {
  if (delay < MIN_SKIPPED_DELAY_MS) return undefined;
  const source = native.apply(native.source, callback, []);
  if (source.includes(NATIVE_SOURCE) || MAY_END_PAUSE.test(source)) return undefined;
  const stack = callStack();
  // What follows a promise is not in the callback's source.
  if (stack.includes("new Promise")) return undefined;
  const origin = hashOf(`${delay} ${source} ${stack}`);
  if (activeOrigins.has(origin)) return undefined;
  if (CALLS_FUNCTION.test(source)) tappedByOrigin.set(origin, latestTap.target);
  return origin;
}

/** What a script can store by an assignment. A sandboxed frame may read none of it. */
function storedState() {
  try {
    return native.stringify([document.cookie, localStorage, sessionStorage]);
  } catch {
    return "";
  }
}

/** What a script can change without a call that retap intercepts. */
function unobservedState() {
  const fields = /** @type {HTMLInputElement[]} */ (queryAllRoots("input, textarea, select"));
  const values = fields.slice(0, MAX_COMPARED_FIELDS).map((field) => `${field.value} ${field.checked}`);
  return `${changes.all} ${scrollX} ${scrollY} ${values.join()} ${storedState()}`;
}

timerWatch.begin = (origin) => {
  const before = { effects: timerWatch.effects, state: unobservedState(), focus: focusedElement() };
  const report = () => {
    const hadEffect =
      timerWatch.effects !== before.effects || focusedElement() !== before.focus || unobservedState() !== before.state;
    if (hadEffect) activeOrigins.add(origin);
    sendReport({ what: "timerOutcome", origin, hadEffect });
  };
  // This comes after the callback's promises, and before the next input.
  if (postTask) postTask(report, { priority: "user-blocking" });
  else native.setTimeout(report, 0);
};

function countEffect() {
  timerWatch.effects++;
}

/** `effects.js` and `storage.js` count most effects. These are the rest. @type {Array<[unknown, string[]]>} */
const OTHER_EFFECTS = [
  [globalThis, ["alert", "confirm", "prompt", "requestIdleCallback"]],
  [Navigator.prototype, ["sendBeacon"]],
  [BroadcastChannel.prototype, ["postMessage"]],
  [Reflect.get(globalThis, "Scheduler")?.prototype, ["postTask"]],
];

if (config.skipsInertTimers) {
  timerWatch.originOf = originOf;
  for (const type of ["error", "unhandledrejection"]) listenOnWindow(type, countEffect);
  Reflect.get(globalThis, "navigation")?.addEventListener?.("navigate", countEffect);
  for (const [owner, names] of OTHER_EFFECTS) {
    for (const name of names) {
      intercept(owner, name, (original, self, args) => {
        countEffect();
        return native.apply(original, self, args);
      });
    }
  }
}

/** Resolves once those of the skipped timers have fired. @param {(origin: number) => boolean} isWanted */
async function waitForSkippedTimers(isWanted) {
  const deadline = native.now() + MAX_AWAITED_DELAY_MS;
  const isPending = (/** @type {Timer} */ { isSkipped, origin }) => isSkipped && origin !== undefined && isWanted(origin);
  if (![...timers.values()].some(isPending)) return;
  while ([...timers.values()].some(isPending) && native.now() < deadline) {
    await waitForActivity(deadline - native.now());
  }
  await nextFrame();
}

api.waitForSkippedTimers = () => waitForSkippedTimers(() => true);

/**
 * A control may ignore a second tap until its timer has called some code that retap cannot see.
 * @param {Element | undefined} control
 */
function waitForTimersOf(control) {
  return waitForSkippedTimers((origin) => {
    const tapped = tappedByOrigin.get(origin);
    return control !== undefined && tapped instanceof Element && (encloses(control, tapped) || encloses(tapped, control));
  });
}
