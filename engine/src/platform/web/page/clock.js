// In an offline replay: sets the clock to the recording's, and runs timers by it rather than by real time.

const RealDate = Date;
const realNow = Date.now;
const clock = /** @type {ReplayClock} */ (config.playback);
const replayedNow = () => realNow() + Math.round(clock.clockOffsetMs);

/** Moves `Date` and `performance.now` on together. @param {number} ms */
function skip(ms) {
  if (ms <= 0) return;
  clock.clockOffsetMs += ms;
  skipped.ms += ms;
}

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

const locale = clock.locale;
if (locale && navigator.language !== locale) {
  Object.defineProperties(Object.getPrototypeOf(navigator), { language: { get: () => locale }, languages: { get: () => [locale] } });
}

// Peer connections pass by the interceptor.
for (const name of ["RTCPeerConnection", "webkitRTCPeerConnection", "WebTransport"]) Reflect.deleteProperty(globalThis, name);

// A replay that runs slower than the recording must not date its timers past it.
schedule.now = () => Math.min(replayedNow(), clock.horizonMs);

/** How often the timers of each call site were called for before the page had set them. @type {Map<number, number>} */
const missedTimers = new Map();
onInput.push(() => missedTimers.clear());

api.missTimer = (/** @type {TimerFired} */ { site }) => void missedTimers.set(site, (missedTimers.get(site) ?? 0) + 1);

schedule.holds = (timer) => {
  if (timer.logged === undefined) return false;
  // Without a list of firings, a toast must at least not go, nor a poll run, before the step at which it did.
  if (!clock.isConducted) return !timer.awaited && timer.delay > 100 && timer.due > clock.horizonMs;
  const missed = missedTimers.get(timer.logged) ?? 0;
  if (missed > 0) missedTimers.set(timer.logged, missed - 1);
  return missed === 0;
};

/** @type {Array<() => void>} */
const tasks = [];
const courier = new MessageChannel();
const postToCourier = courier.port2.postMessage.bind(courier.port2);
courier.port1.onmessage = () => tasks.shift()?.();

/** Runs in a task of its own, so that what it throws is the page's exception. @param {() => void} task */
function later(task) {
  tasks.push(task);
  postToCourier(null);
}

/** Resolves once the tasks so far have run, and those that they queued at once. @returns {Promise<void>} */
api.drain = () => new Promise((resolve) => later(() => native.setTimeout(resolve, 0)));

/**
 * The eligible timer that is due first, with its id.
 * @param {(timer: Timer) => boolean} isEligible
 */
function firstTimer(isEligible) {
  const eligible = [...timers].filter(([, timer]) => isEligible(timer));
  return eligible.length === 0 ? undefined : eligible.reduce((first, next) => (next[1].due < first[1].due ? next : first));
}

/**
 * Fires a timer if there is one, and says whether there was.
 * @param {[number, Timer] | undefined} entry
 * @param {(timer: Timer) => void} setClocks
 */
async function fireEarly(entry, setClocks) {
  if (!entry) return false;
  const [id, timer] = entry;
  if (!timer.repeats) native.clearTimeout(id);
  later(() => {
    if (timers.get(id) !== timer) return;
    setClocks(timer);
    timer.fire();
  });
  await api.drain();
  return true;
}

/** @param {(timer: Timer) => boolean} isEligible */
function fireFirstTimer(isEligible) {
  return fireEarly(firstTimer(isEligible), (timer) => skip(timer.due - schedule.now()));
}

/** How much later than its recorded firing a timer may be due, and still be taken for it though it is not quite alike. */
const UNLIKE_TIMER_SLACK_MS = 250;

/** Fires the timer that the recording fired next. */
api.fireTimer = async (/** @type {TimerFired} */ { site, delayMs, clockMs }) => {
  // No task runs in a frame whose sandbox forbids scripts.
  if (timers.size === 0) return false;
  await api.drain();
  const isDue = (/** @type {Timer} */ timer) => timer.logged !== undefined && timer.due <= clockMs + UNLIKE_TIMER_SLACK_MS;
  const hasDelay = (/** @type {Timer} */ timer) => Math.round(timer.delay) === delayMs;
  // A delay may be worked out from the clock, and a secret in a callback's source has been replaced.
  const entry = firstTimer((timer) => timer.logged === site && hasDelay(timer))
    ?? firstTimer((timer) => timer.logged === site && isDue(timer))
    ?? firstTimer((timer) => timer.sites[1].includes("__RETAP_") && hasDelay(timer));
  return fireEarly(entry, (timer) => {
    // A debounce checks that its whole delay has passed, and a clock on the page must read as it did.
    skip(timer.startedAt + timer.delay - performance.now());
    api.advanceClock(clockMs);
  });
};

schedule.skipWait = () => {
  const worthSkipping = [...timers.values()].some((timer) => timer.awaited && timer.delay > FRAME_MS);
  return worthSkipping && fireFirstTimer((timer) => timer.awaited);
};

/** Fires the next timer that the recording had time for, allowing `slackMs` more. */
api.fireOverdueTimer = (/** @type {number} */ slackMs) => fireFirstTimer((timer) => timer.awaited || timer.due <= clock.horizonMs + slackMs);

/** Only `Date` can go back. @param {number} ms */
api.advanceClock = (ms) => {
  skip(ms - replayedNow());
  clock.clockOffsetMs = ms - realNow();
};

/**
 * @param {ReplayClock} next
 * @param {boolean} catchesUp Fires the timers that the jump has made overdue.
 */
api.setClock = async (next, catchesUp) => {
  skip(next.clockOffsetMs - clock.clockOffsetMs);
  Object.assign(clock, next);
  const overdue = [...timers.values()].filter((timer) => catchesUp && !clock.isConducted && timer.due <= schedule.now());
  for (const timer of overdue.sort((a, b) => a.due - b.due)) await fireFirstTimer((other) => other === timer);
};

/** Until when, by the real clock, the browser itself is counting down something of the page's. */
let countdownEndsAt = 0;

/** @param {number} ms */
function noteCountdown(ms) {
  if (ms > 0) countdownEndsAt = Math.max(countdownEndsAt, native.now() + ms);
}

intercept(AbortSignal, "timeout", (original, self, args) => {
  noteCountdown(Number(args[0]));
  return native.apply(original, self, args);
});
intercept(Reflect.get(globalThis, "Scheduler")?.prototype, "postTask", (original, self, args) => {
  noteCountdown(Number(args[1]?.delay));
  return native.apply(original, self, args);
});
intercept(globalThis, "setTimeout", (original, self, args) => {
  if (typeof args[0] === "string") noteCountdown(Number(args[1]));
  return native.apply(original, self, args);
});

/** Whether something is under way that moving the page's clock on would not move on. */
api.needsRealTime = async () => {
  const askedAt = native.now();
  await nextFrame();
  const media = allRoots().flatMap((root) => [...root.querySelectorAll("audio, video")]);
  return lastFrameAt >= askedAt
    || countdownEndsAt > askedAt
    || isStorageBusy()
    || [...timers.values()].some((timer) => timer.logged === undefined)
    || media.some((element) => !Reflect.get(element, "paused") && !Reflect.get(element, "loop"))
    || (!clock.isConducted && runningAnimations().some((animation) => !isEndless(animation)));
};
