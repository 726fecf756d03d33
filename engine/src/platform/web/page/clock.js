// In an offline replay: sets the clock to the recording's, and runs timers by it rather than by real time.

const realNow = native.date;
const clock = /** @type {ReplayClock} */ (config.playback);
const replayedNow = () => realNow() + Math.round(clock.clockOffsetMs);

/** Moves `Date` and `performance.now` forward together. @param {number} ms */
function skipTime(ms) {
  if (ms <= 0) return;
  clock.clockOffsetMs += ms;
  skipped.ms += ms;
}

pageClock.now = () => replayedNow() + config.clockShiftMs;
intercept(Performance.prototype, "now", () => native.now() + skipped.ms);

const locale = clock.locale;
if (locale && navigator.language !== locale) {
  Object.defineProperties(Object.getPrototypeOf(navigator), {
    language: { get: () => locale },
    languages: { get: () => [locale] },
  });
}

// These connections would bypass the interceptor.
for (const name of ["RTCPeerConnection", "webkitRTCPeerConnection", "WebTransport"]) {
  Reflect.deleteProperty(globalThis, name);
}

// A replay that runs slower than the recording must not schedule its timers from beyond the horizon.
schedule.now = () => Math.min(replayedNow(), clock.horizonMs);

/**
 * For each call site, how many firings retap asked for before the page had set the timer.
 * @type {Map<number, number>}
 */
const missedTimers = new Map();
onInput.push(() => missedTimers.clear());

api.missTimer = (/** @type {TimerFired} */ { site }) => {
  missedTimers.set(site, (missedTimers.get(site) ?? 0) + 1);
};

schedule.holds = (timer) => {
  if (timer.loggedSite === undefined) return false;
  if (!clock.controlsTimers) {
    // The log lists no firings. A toast or a poll must at least not fire in an earlier step than it did.
    return !timer.awaited && timer.delay > 100 && timer.due > clock.horizonMs;
  }
  const missed = missedTimers.get(timer.loggedSite) ?? 0;
  if (missed === 0) return true;
  missedTimers.set(timer.loggedSite, missed - 1);
  return false;
};

/** @type {Array<() => void>} */
const tasks = [];
const taskChannel = new MessageChannel();
const postToTaskChannel = taskChannel.port2.postMessage.bind(taskChannel.port2);
taskChannel.port1.onmessage = () => tasks.shift()?.();

/** Runs in a task of its own, so that what it throws is the page's exception. @param {() => void} task */
function queueTask(task) {
  tasks.push(task);
  postToTaskChannel(null);
}

/** Resolves once the tasks so far have run, and those that they queued at once. @returns {Promise<void>} */
api.drain = () => new Promise((resolve) => queueTask(() => native.setTimeout(resolve, 0)));

/**
 * The eligible timer that is due first, with its id.
 * @param {(timer: Timer) => boolean} isEligible
 */
function firstTimer(isEligible) {
  const eligible = [...timers].filter(([, timer]) => isEligible(timer));
  if (eligible.length === 0) return undefined;
  return eligible.reduce((first, next) => (next[1].due < first[1].due ? next : first));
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
  queueTask(() => {
    if (timers.get(id) !== timer) return;
    setClocks(timer);
    timer.fire();
  });
  await api.drain();
  return true;
}

/** @param {(timer: Timer) => boolean} isEligible */
function fireFirstTimer(isEligible) {
  return fireEarly(firstTimer(isEligible), (timer) => skipTime(timer.due - schedule.now()));
}

/** How much later than a recorded firing a timer with another delay may be due, and still match it. */
const TIMER_MATCH_SLACK_MS = 250;

/** Fires the timer that the recording fired next. */
api.fireTimer = async (/** @type {TimerFired} */ { site, delayMs, clockMs }) => {
  // No task runs in a frame whose sandbox forbids scripts.
  if (timers.size === 0) return false;
  await api.drain();
  const hasSite = (/** @type {Timer} */ timer) => timer.loggedSite === site;
  const hasDelay = (/** @type {Timer} */ timer) => Math.round(timer.delay) === delayMs;
  const isDue = (/** @type {Timer} */ timer) => timer.due <= clockMs + TIMER_MATCH_SLACK_MS;
  const hasPlaceholder = (/** @type {Timer} */ timer) => timer.sites[1].includes("__RETAP_");
  let entry = firstTimer((timer) => hasSite(timer) && hasDelay(timer));
  // The page may have computed the delay from the clock.
  entry ??= firstTimer((timer) => hasSite(timer) && isDue(timer));
  // A secret in the callback's source has been redacted, which changes the hash.
  entry ??= firstTimer((timer) => hasPlaceholder(timer) && hasDelay(timer));
  return fireEarly(entry, (timer) => {
    // A debounce checks that its whole delay has passed, and a clock on the page must read as it did.
    skipTime(timer.startedAt + timer.delay - performance.now());
    api.advanceClock(clockMs);
  });
};

schedule.skipWait = () => {
  const worthSkipping = [...timers.values()].some((timer) => timer.awaited && timer.delay > FRAME_MS);
  if (!worthSkipping) return false;
  return fireFirstTimer((timer) => timer.awaited);
};

/** Fires the next timer that the recording had time for, allowing `slackMs` more. */
api.fireOverdueTimer = (/** @type {number} */ slackMs) => {
  return fireFirstTimer((timer) => timer.awaited || timer.due <= clock.horizonMs + slackMs);
};

/** Sets the clock to `ms`. If that is in the past, only `Date` goes back, not `performance.now`. @param {number} ms */
api.advanceClock = (ms) => {
  skipTime(ms - replayedNow());
  clock.clockOffsetMs = ms - realNow();
};

/**
 * @param {ReplayClock} next
 * @param {boolean} catchesUp Fires the timers that the jump has made overdue.
 */
api.setClock = async (next, catchesUp) => {
  skipTime(next.clockOffsetMs - clock.clockOffsetMs);
  Object.assign(clock, next);
  if (!catchesUp || clock.controlsTimers) return;
  const overdue = [...timers.values()].filter((timer) => timer.due <= schedule.now());
  overdue.sort((a, b) => a.due - b.due);
  for (const timer of overdue) await fireFirstTimer((other) => other === timer);
};

/** When, by the real clock, the last countdown ends that the browser itself runs for the page. */
let countdownEndsAt = 0;

/** @param {number} ms */
function requireRealTimeFor(ms) {
  if (ms > 0) countdownEndsAt = Math.max(countdownEndsAt, native.now() + ms);
}

pageClock.onCountdown = requireRealTimeFor;
intercept(AbortSignal, "timeout", (original, self, args) => {
  requireRealTimeFor(Number(args[0]));
  return native.apply(original, self, args);
});
intercept(Reflect.get(globalThis, "Scheduler")?.prototype, "postTask", (original, self, args) => {
  requireRealTimeFor(Number(args[1]?.delay));
  return native.apply(original, self, args);
});
intercept(globalThis, "setTimeout", (original, self, args) => {
  if (typeof args[0] === "string") requireRealTimeFor(Number(args[1]));
  return native.apply(original, self, args);
});

/** Whether something is in progress that would not advance with the page's clock. */
api.needsRealTime = async () => {
  const askedAt = native.now();
  await nextFrame();
  const media = queryAllRoots("audio, video");
  const ranFrameCallback = lastFrameAt >= askedAt;
  if (ranFrameCallback || countdownEndsAt > askedAt || isStorageBusy()) return true;
  const hasRapidTimer = [...timers.values()].some((timer) => timer.loggedSite === undefined);
  if (hasRapidTimer) return true;
  const playsMedia = media.some((element) => !Reflect.get(element, "paused") && !Reflect.get(element, "loop"));
  if (playsMedia) return true;
  return !clock.controlsTimers && runningAnimations().some((animation) => !isEndless(animation));
};
