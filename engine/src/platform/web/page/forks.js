// In a fork of an offline replay: lets time pass that the recording does not have.

/** A poll or a retry has shown what it does after this many rounds. */
const MAX_FIRINGS_PER_SITE = 12;

/**
 * @typedef {{due: number, delay: number, fire: () => void}} Countdown
 * A timeout that the browser runs by the real clock, which a fork does not wait for.
 */

/** @type {Set<Countdown>} */
const countdowns = new Set();

if (clock.isFork) {
  intercept(AbortSignal, "timeout", (original, self, args) => {
    const controller = new AbortController();
    const fire = () => controller.abort(new DOMException("signal timed out", "TimeoutError"));
    const delay = Number(args[0]);
    countdowns.add({ due: schedule.now() + delay, delay, fire });
    return AbortSignal.any([native.apply(original, self, args), controller.signal]);
  });
  intercept(globalThis.XMLHttpRequest?.prototype, "send", (original, request, args) => {
    if (request.timeout > 0) {
      // A timeout counts from when the request was sent, so a shorter one ends it at once.
      const delay = request.timeout;
      const countdown = { due: schedule.now() + delay, delay, fire: () => (request.timeout = 1) };
      countdowns.add(countdown);
      native.apply(native.listen, request, ["loadend", () => countdowns.delete(countdown)]);
    }
    return native.apply(original, request, args);
  });
}

/** The time that has passed counts only the timers' delays. Real time would make it depend on the machine's load. */
const timePassing = {
  hasBegun: false,
  passedMs: 0,
  /** When each timer or countdown is due, by that count. @type {WeakMap<Timer | Countdown, number>} */
  dueMs: new WeakMap(),
  /** @type {Map<string, number>} */
  firings: new Map(),
};

/** Rapid timers run by themselves. @param {Timer} timer */
function isWorthFiring(timer) {
  const isRapid = timer.loggedSite === undefined && (timer.repeats || timer.delay <= FRAME_MS);
  return !isRapid && (timePassing.firings.get(timer.sites[0]) ?? 0) < MAX_FIRINGS_PER_SITE;
}

/** @param {Timer | Countdown} pending */
function dueMsOf(pending) {
  const remainingMs = timePassing.hasBegun ? pending.delay : Math.max(pending.due - schedule.now(), 0);
  const dueMs = timePassing.dueMs.get(pending) ?? timePassing.passedMs + remainingMs;
  timePassing.dueMs.set(pending, dueMs);
  return dueMs;
}

/**
 * Fires the next timer or timeout that is due within `limitMs` of the first call.
 * @param {number} limitMs
 * @returns {Promise<number | null>} How much time has passed in all, or null if nothing was due.
 */
api.passTime = async (limitMs) => {
  // No task runs in a frame whose sandbox forbids scripts.
  if (timers.size === 0 && countdowns.size === 0) return null;
  await api.drain();
  const pending = [...[...timers.values()].filter(isWorthFiring), ...countdowns];
  const [next] = pending.filter((one) => dueMsOf(one) <= limitMs).sort((a, b) => dueMsOf(a) - dueMsOf(b));
  timePassing.hasBegun = true;
  clock.horizonMs = Infinity;
  if (!next) return null;
  timePassing.passedMs = Math.max(timePassing.passedMs, dueMsOf(next));
  timePassing.dueMs.delete(next);
  skipTime(next.due - schedule.now());
  if (!countdowns.has(next)) {
    const [site] = /** @type {Timer} */ (next).sites;
    timePassing.firings.set(site, (timePassing.firings.get(site) ?? 0) + 1);
    await fireFirstTimer((timer) => timer === next);
  } else {
    countdowns.delete(next);
    queueTask(next.fire);
    await api.drain();
  }
  return Math.round(timePassing.passedMs);
};
