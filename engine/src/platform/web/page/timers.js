// Separates the timers that an action started from those that recur for ever, and reports when they fire.

/** A later timer is a toast or a timeout rather than the rest of the action. A debounce may take longer. */
const MAX_AWAITED_DELAY_MS = 500;
const MAX_AWAITED_DEBOUNCE_MS = 1000;
const FRAME_MS = 16;
/** Browsers clamp the delay of a nested timer to this. */
const MIN_TIMER_DELAY_MS = 4;
/** A call site that has no pending timer and has not fired for this long has stopped recurring. */
const RECURRENCE_EXPIRY_MS = 300;
/** A timer that recurs faster than this drives an animation, and would flood the log. */
const MIN_LOGGED_INTERVAL_MS = 100;

/**
 * @typedef {object} Timer
 * @property {() => void} fire
 * @property {number} due By `schedule.now`.
 * @property {number} delay
 * @property {boolean} repeats
 * @property {boolean} awaited The page is not idle until this timer has fired.
 * @property {number | undefined} origin Identifies the code that set it, if it could be found to do nothing.
 * @property {boolean} isSkipped It would be awaited, had timers of its origin ever done anything.
 * @property {string[]} sites See `sitesOf`.
 * @property {number | undefined} loggedSite The hash of its call site in the log, if its firings are logged.
 * @property {number} startedAt By the page's `performance.now`.
 */

/**
 * What a timer or an animation frame will run.
 * @typedef {object} Callback
 * @property {string[]} sites
 * @property {number} delay
 * @property {boolean} inBackground
 * @property {number} startedAfter The value of `callbackCount` when the wait began.
 */

/** @type {Map<number, Timer>} */
const timers = new Map();
/** @type {Set<number>} */
const awaitedFrames = new Set();
/**
 * How often and for how long each call site has fired since the last input, with the number and the delay of its
 * latest firing.
 * @type {Map<string, {count: number, ms: number, latest: number, latestMs: number}>}
 */
const firings = new Map();
/** How many callbacks have begun to run. It orders a timer's start among the firings. */
let callbackCount = 0;
/** Call sites that keep rescheduling themselves, and when each last fired. @type {Map<string, number>} */
const recurring = new Map();
/** @type {WeakMap<Function, string>} */
const sources = new WeakMap();

const background = {
  /** A recurring callback is running. */
  active: false,
  lastRanAt: -Infinity,
  /** Runs before and after each recurring callback. */
  onBoundary: () => {},
};

/** A timer that no input waits for, such as a toast's, or one that it has set. */
const lateTimer = {
  /** Lasts through the mutation observers that follow its callback. */
  isRunning: false,
};

/** An offline replay replaces these. */
const schedule = {
  now: native.now,
  awaitsLoggedTimers: true,
  /** Whether a timer that is due must wait for retap to fire it. */
  holds: /** @type {(timer: Timer) => boolean} */ (() => false),
  /** Fires early the awaited timer that is due first; `false` if there is none. */
  skipWait: /** @type {() => boolean | Promise<boolean>} */ (() => false),
};

/** `inert.js` replaces these functions. */
const timerWatch = {
  originOf: /** @type {(callback: Function, delay: number) => number | undefined} */ (() => undefined),
  /** Runs just before the callback of a timer that has an origin. */
  begin: /** @type {(origin: number) => void} */ (() => {}),
  /** Counts what the page has done besides changing its markup. */
  effects: 0,
};

/** While a screenshot is taken, the logged timers that fall due wait here. */
const timerPause = {
  isActive: false,
  /** @type {Map<number, Timer>} */
  waiting: new Map(),
};

/** How far an offline replay has moved the page's clocks ahead. */
const skipped = { ms: 0 };

/** Resolves the pending wait for the page to do something, if there is one. */
let notifyActivity = () => {};

/**
 * The two keys of a call site. Both hold the callback's source. The first adds the delay, because wrappers and
 * promises share one source. The second leaves it out, because clocks adjust their delay.
 * @param {Function} callback
 * @param {number} delay
 */
function sitesOf(callback, delay) {
  let source = sources.get(callback);
  if (source === undefined) {
    source = native.apply(native.source, callback, []).slice(0, 160);
    sources.set(callback, source);
  }
  return [`${delay} ${source}`, `any ${source}`];
}

/** The type of the input event that is being dispatched, or "" if there is none. */
function currentInputType() {
  const event = globalThis.event;
  if (!event?.isTrusted) return "";
  return /^(key|mouse|pointer|click|input|change|submit|focus|blur)/.test(event.type) ? event.type : "";
}

/** @param {string[]} sites */
function isBackground(sites) {
  if (currentInputType()) return false;
  return background.active || sites.some((site) => recurring.has(site));
}

/**
 * Counts a firing, and marks the call site as recurring once it has fired often and long enough.
 * @param {Callback} callback
 */
function countFiring({ sites, delay, startedAfter }) {
  callbackCount++;
  for (const [index, site] of sites.entries()) {
    const fired = firings.get(site) ?? { count: 0, ms: 0, latest: 0, latestMs: 0 };
    // Timers that run side by side, as those of a dialog and its backdrop do, are one firing as long as the longest.
    // Shorter ones all count, because that decides which of them a stored run has logged.
    if (delay >= MIN_LOGGED_INTERVAL_MS && startedAfter < fired.latest) {
      fired.ms += Math.max(delay - fired.latestMs, 0);
      fired.latestMs = Math.max(delay, fired.latestMs);
    } else {
      fired.count++;
      fired.latest = callbackCount;
      fired.latestMs = Math.max(delay, MIN_TIMER_DELAY_MS);
      fired.ms += fired.latestMs;
    }
    firings.set(site, fired);
    // The key without the delay matches more timers, so it needs more evidence.
    const threshold = index === 0 ? { count: 2, ms: 400 } : { count: 6, ms: 1500 };
    const recurs = fired.count >= threshold.count && fired.ms >= threshold.ms;
    if (recurs || recurring.has(site)) recurring.set(site, native.now());
  }
}

/**
 * @param {Callback} callback
 * @param {() => void} work
 */
function runCallback(callback, work) {
  const { inBackground } = callback;
  countFiring(callback);
  if (inBackground) background.onBoundary();
  background.active = inBackground;
  try {
    work();
  } finally {
    if (inBackground) {
      background.onBoundary();
      background.lastRanAt = native.now();
    }
    background.active = false;
    if (!inBackground) notifyActivity();
  }
}

for (const repeats of [false, true]) {
  intercept(globalThis, repeats ? "setInterval" : "setTimeout", (original, self, args) => {
    const [callback, requested, ...rest] = args;
    if (typeof callback !== "function") return native.apply(original, self, args);
    const delay = Math.max(Number(requested) || 0, 0);
    const sites = sitesOf(callback, delay);
    const inBackground = repeats || isBackground(sites);
    const isDebounce = /^(key|input)/.test(currentInputType());
    const maxAwaitedDelay = isDebounce ? MAX_AWAITED_DEBOUNCE_MS : MAX_AWAITED_DELAY_MS;
    const isRapid = delay <= FRAME_MS || (inBackground && delay < MIN_LOGGED_INTERVAL_MS);
    const isLogged = typeof document !== "undefined" && !isRapid;
    const loggedSite = isLogged ? hashOf(`${frameName()} ${sites[1]}`) : undefined;

    const waiting = { sites, delay, inBackground, startedAfter: callbackCount };
    const followsInput = !inBackground && delay <= maxAwaitedDelay;
    const isLate = !followsInput || lateTimer.isRunning;
    const startsUnpromptedWork = isLate || isUnprompted();
    const fire = () => {
      if (startsUnpromptedWork) enterUnpromptedTask();
      if (repeats) {
        timer.due = schedule.now() + delay;
        timer.startedAt = native.now() + skipped.ms;
      } else {
        timers.delete(id);
      }
      if (isLogged && !config.playback) {
        sendReport({ what: "timer", site: loggedSite, delayMs: Math.round(delay), clockMs: native.date() });
      }
      if (timer.origin !== undefined) timerWatch.begin(timer.origin);
      const run = () => native.apply(callback, globalThis, rest);
      lateTimer.isRunning = isLate;
      try {
        runCallback(waiting, () => withRandomStream(isLogged ? "main" : "timers", run));
      } finally {
        waiting.startedAfter = callbackCount;
        if (isLate) native.queueMicrotask(() => (lateTimer.isRunning = false));
      }
    };
    /** @type {Timer} */
    const timer = {
      fire,
      due: schedule.now() + delay,
      delay,
      repeats,
      awaited: followsInput && (schedule.awaitsLoggedTimers || !isLogged),
      // What a debounce does depends on the text.
      origin: followsInput && !isDebounce ? timerWatch.originOf(callback, delay) : undefined,
      isSkipped: false,
      sites,
      loggedSite,
      startedAt: native.now() + skipped.ms,
    };
    const onDue = () => {
      if (schedule.holds(timer)) return;
      if (isLogged && timerPause.isActive) timerPause.waiting.set(id, timer);
      else fire();
    };
    const id = native.apply(original, self, [onDue, requested]);
    timers.set(id, timer);
    return id;
  });
  intercept(globalThis, repeats ? "clearInterval" : "clearTimeout", (original, self, args) => {
    if (timers.get(args[0])?.awaited) notifyActivity();
    timers.delete(args[0]);
    return native.apply(original, self, args);
  });
}

function resumeTimers() {
  timerPause.isActive = false;
  for (const [id, timer] of timerPause.waiting) {
    native.setTimeout(() => {
      // The page may have cleared it meanwhile.
      if (timers.get(id) === timer) timer.fire();
    }, 0);
  }
  timerPause.waiting.clear();
}

/** When an animation frame last ran a callback. */
let lastFrameAt = -Infinity;

const requestFrame = globalThis.requestAnimationFrame?.bind(globalThis);

intercept(globalThis, "requestAnimationFrame", (original, self, args) => {
  const [callback] = args;
  if (typeof callback !== "function") return native.apply(original, self, args);
  const sites = sitesOf(callback, FRAME_MS).slice(0, 1);
  const inBackground = isBackground(sites);
  const waiting = { sites, delay: FRAME_MS, inBackground, startedAfter: callbackCount };
  const id = native.apply(original, self, [
    (/** @type {number} */ time) => {
      awaitedFrames.delete(id);
      lastFrameAt = native.now();
      runCallback(waiting, () => withRandomStream("frames", () => callback(time + skipped.ms)));
    },
  ]);
  if (!inBackground) awaitedFrames.add(id);
  return id;
});

intercept(globalThis, "cancelAnimationFrame", (original, self, args) => {
  awaitedFrames.delete(args[0]);
  return native.apply(original, self, args);
});

onInput.push(() => {
  firings.clear();
  const pending = new Set([...timers.values()].flatMap((timer) => timer.sites));
  for (const [site, firedAt] of recurring) {
    if (!pending.has(site) && native.now() - firedAt > RECURRENCE_EXPIRY_MS) recurring.delete(site);
  }
});
