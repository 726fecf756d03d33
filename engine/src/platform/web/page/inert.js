// Reports whether each awaited timer did anything, and waits for those that an idle wait has left out.

/** A shorter timer ends while the screen is read. */
const MIN_SKIPPED_DELAY_MS = 50;
/** A callback that sets a flag may end a pause in which the page ignores taps. */
const SETS_FLAG = /[^=!<>]=\s*(?:true|false|null|undefined|void 0|![01]|0)\s*(?:[;,)}]|$)|\bdelete\b/m;
/** Functions that are bound, or that settle a promise, all have this source, so it says nothing about them. */
const NATIVE_SOURCE = "[native code]";
const MAX_COMPARED_FIELDS = 500;

const skippedTimers = {
  /** One of them has done something since retap last asked. */
  hadEffect: false,
};

/** What a script can change without a mutation. */
function unobservedState() {
  const fields = /** @type {HTMLInputElement[]} */ (queryAllRoots("input, textarea, select"));
  const values = fields.slice(0, MAX_COMPARED_FIELDS).map((field) => `${field.value} ${field.checked}`);
  return `${changes.all} ${scrollX} ${scrollY} ${values.join()}`;
}

if (config.skipsInertTimers) {
  timerWatch.originOf = (callback, delay) => {
    if (delay < MIN_SKIPPED_DELAY_MS) return undefined;
    const source = native.apply(native.source, callback, []);
    if (source.includes(NATIVE_SOURCE) || SETS_FLAG.test(source)) return undefined;
    return hashOf(`${delay} ${source} ${new Error().stack}`);
  };
}

timerWatch.begin = ({ origin, isSkipped }) => {
  const before = { effects: timerWatch.effects, state: unobservedState(), focus: focusedElement() };
  const report = () => {
    const isAsBefore = unobservedState() === before.state && focusedElement() === before.focus;
    const hadEffect = timerWatch.effects !== before.effects || !isAsBefore;
    skippedTimers.hadEffect ||= hadEffect && isSkipped;
    sendReport({ what: "timerOutcome", origin, hadEffect });
  };
  // This comes after the callback's promises, and before the next input.
  if (postTask) postTask(report, { priority: "user-blocking" });
  else native.setTimeout(report, 0);
};

// `effects.js` counts most effects. These are the rest.
function countEffect() {
  timerWatch.effects++;
}
for (const type of ["error", "unhandledrejection"]) listenOnWindow(type, countEffect);
Reflect.get(globalThis, "navigation")?.addEventListener?.("navigate", countEffect);
/** @type {Array<[unknown, string[]]>} */
const OTHER_EFFECTS = [
  [globalThis, ["alert", "confirm", "prompt", "requestIdleCallback"]],
  [Navigator.prototype, ["sendBeacon"]],
];
for (const [owner, names] of config.skipsInertTimers ? OTHER_EFFECTS : []) {
  for (const name of names) {
    intercept(owner, name, (original, self, args) => {
      countEffect();
      return native.apply(original, self, args);
    });
  }
}

/** Resolves once the timers that were left out have fired, and says whether any did something. */
api.waitForSkippedTimers = async () => {
  const deadline = native.now() + MAX_AWAITED_DELAY_MS;
  const pending = [...timers].filter(([, timer]) => timer.isSkipped).map(([id]) => id);
  while (pending.some((id) => timers.has(id)) && native.now() < deadline) {
    await waitForActivity(deadline - native.now());
  }
  if (pending.length > 0) await nextFrame();
  const { hadEffect } = skippedTimers;
  skippedTimers.hadEffect = false;
  return hadEffect;
};
