// In an offline replay: sets the clock to the recording's, and runs timers by it rather than by real time.

const RealDate = Date;
const realNow = Date.now;
const clock = { offsetMs: config.playback?.clockOffsetMs ?? 0, horizonMs: config.playback?.horizonMs ?? 0 };
const replayedNow = () => realNow() + Math.round(clock.offsetMs);

intercept(Date, "now", replayedNow);
intercept(Performance.prototype, "now", () => native.now() + skipped.ms);
intercept(Intl.DateTimeFormat.prototype, "formatToParts", (original, self, args) => native.apply(original, self, [args[0] ?? replayedNow()]));
const formatGetter = /** @type {Function} */ (Object.getOwnPropertyDescriptor(Intl.DateTimeFormat.prototype, "format")?.get);
Object.defineProperty(Intl.DateTimeFormat.prototype, "format", {
  get() {
    const format = native.apply(formatGetter, this, []);
    return (/** @type {unknown} */ date) => format(date ?? replayedNow());
  },
});
globalThis.Date = RealDate.prototype.constructor = new Proxy(RealDate, {
  apply: () => new RealDate(replayedNow()).toString(),
  construct: (target, args, newTarget) => Reflect.construct(target, args.length > 0 ? args : [replayedNow()], newTarget),
});

const locale = config.playback?.locale;
if (locale && navigator.language !== locale) {
  Object.defineProperties(Object.getPrototypeOf(navigator), { language: { get: () => locale }, languages: { get: () => [locale] } });
}

// Peer connections pass by the interceptor.
for (const name of ["RTCPeerConnection", "webkitRTCPeerConnection", "WebTransport"]) Reflect.deleteProperty(globalThis, name);

// A replay that runs slower than the recording must not date its timers past it.
schedule.now = () => Math.min(replayedNow(), clock.horizonMs);
// Nor may a toast go, or a poll run, before the step at which it did.
schedule.holds = (timer) => typeof document !== "undefined" && !timer.awaited && timer.delay > 100 && timer.due > clock.horizonMs;

/**
 * Fires the first eligible timer, with the clocks moved on to its moment.
 * @param {(timer: Timer) => boolean} isEligible
 */
function fireFirstTimer(isEligible) {
  const eligible = [...timers].filter(([, timer]) => isEligible(timer));
  if (eligible.length === 0) return false;
  const [id, timer] = eligible.reduce((first, next) => (next[1].due < first[1].due ? next : first));
  const jump = Math.max(0, timer.due - schedule.now());
  clock.offsetMs += jump;
  skipped.ms += jump;
  if (!timer.repeats) native.clearTimeout(id);
  // In a task of its own, so that what it throws is the page's exception.
  return new Promise((resolve) => native.setTimeout(() => {
    resolve(true);
    if (timers.get(id) === timer) timer.fire();
  }, 0));
}

schedule.skipWait = () => {
  const worthSkipping = [...timers.values()].some((timer) => timer.awaited && timer.delay > FRAME_MS);
  return worthSkipping && fireFirstTimer((timer) => timer.awaited);
};

/** Fires the next timer that the recording had time for, allowing `slackMs` more. */
api.fireRecordedTimer = (/** @type {number} */ slackMs) => fireFirstTimer((timer) => timer.awaited || timer.due <= clock.horizonMs + slackMs);

/**
 * @param {number} offsetMs From the real clock to the recording's.
 * @param {number} horizonMs The recording's time at the end of the stretch being replayed.
 * @param {boolean} catchesUp Fires the timers that the jump has made overdue.
 */
api.setClock = async (offsetMs, horizonMs, catchesUp) => {
  Object.assign(clock, { offsetMs, horizonMs });
  const overdue = new Set([...timers.values()].filter((timer) => catchesUp && timer.due <= schedule.now()));
  for (const timer of [...overdue].sort((a, b) => a.due - b.due)) await fireFirstTimer((other) => other === timer);
};
