// Tells the timers that an action set in motion from those that run for ever, and reports when they fire.

/** A later timer is a toast or a timeout rather than the rest of the action. A debounce may take longer. */
const MAX_AWAITED_DELAY_MS = 500;
const MAX_AWAITED_DEBOUNCE_MS = 1000;
const FRAME_MS = 16;
/** A timer that recurs faster than this drives an animation, and would flood the log. */
const MIN_LOGGED_INTERVAL_MS = 100;

/**
 * @typedef {object} Timer
 * @property {() => void} fire
 * @property {number} due By `schedule.now`.
 * @property {number} delay
 * @property {boolean} repeats
 * @property {boolean} awaited
 * @property {string[]} sites
 * @property {number | undefined} logged The hash by which the log knows its call site, if its firings are logged.
 * @property {number} startedAt By the page's `performance.now`.
 */

/** @type {Map<number, Timer>} */
const timers = new Map();
/** @type {Set<number>} */
const awaitedFrames = new Set();
/** How often and for how long each call site has fired since the last input. @type {Map<string, {count: number, ms: number}>} */
const firings = new Map();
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

/** An offline replay replaces these. */
const schedule = {
  now: native.now,
  holds: /** @type {(timer: Timer) => boolean} */ (() => false),
  /** Fires early the awaited timer that is due first; `false` if there is none. */
  skipWait: /** @type {() => boolean | Promise<boolean>} */ (() => false),
};

/** While a screenshot is taken, the logged timers that fall due wait here. */
const shutter = { isOpen: false, waiting: /** @type {Map<number, Timer>} */ (new Map()) };

/** How far an offline replay has moved the page's clocks ahead. */
const skipped = { ms: 0 };

/** Wakes whoever waits for the page to do something. */
let stir = () => {};

/**
 * A call site is known by its callback's source, both with the delay (wrappers and promises share one
 * source) and without it (clocks adjust theirs).
 * @param {Function} callback
 * @param {number} delay
 */
function sitesOf(callback, delay) {
  let source = sources.get(callback);
  if (source === undefined) sources.set(callback, (source = native.apply(native.source, callback, []).slice(0, 160)));
  return [`${delay} ${source}`, `any ${source}`];
}

/** The type of the user's event that is being dispatched, if one is. */
function inputUnderWay() {
  const event = globalThis.event;
  return event?.isTrusted && /^(key|mouse|pointer|click|input|change|submit|focus|blur)/.test(event.type) ? event.type : "";
}

/** @param {string[]} sites */
function isBackground(sites) {
  return !inputUnderWay() && (background.active || sites.some((site) => recurring.has(site)));
}

/**
 * @param {string[]} sites
 * @param {number} delay
 * @param {boolean} inBackground
 * @param {() => void} work
 */
function runCallback(sites, delay, inBackground, work) {
  sites.forEach((site, isLoose) => {
    const fired = firings.get(site) ?? { count: 0, ms: 0 };
    firings.set(site, { count: ++fired.count, ms: (fired.ms += Math.max(delay, 4)) });
    const recurs = isLoose ? fired.count >= 6 && fired.ms >= 1500 : fired.count >= 2 && fired.ms >= 400;
    if (recurs || recurring.has(site)) recurring.set(site, native.now());
  });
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
    if (!inBackground) stir();
  }
}

for (const repeats of [false, true]) {
  intercept(globalThis, repeats ? "setInterval" : "setTimeout", (original, self, args) => {
    const [callback, requested, ...rest] = args;
    if (typeof callback !== "function") return native.apply(original, self, args);
    const delay = Math.max(Number(requested) || 0, 0);
    const sites = sitesOf(callback, delay);
    const inBackground = repeats || isBackground(sites);
    const limit = /^(key|input)/.test(inputUnderWay()) ? MAX_AWAITED_DEBOUNCE_MS : MAX_AWAITED_DELAY_MS;
    const isLogged = typeof document !== "undefined" && delay > FRAME_MS && (!inBackground || delay >= MIN_LOGGED_INTERVAL_MS);
    const logged = isLogged ? hashOf(`${window === window.top ? "" : realmName} ${sites[1]}`) : undefined;
    const fire = () => {
      if (repeats) Object.assign(timer, { due: schedule.now() + delay, startedAt: native.now() + skipped.ms });
      else timers.delete(id);
      if (isLogged && !config.playback) tell({ what: "timer", site: logged, delayMs: Math.round(delay), clockMs: native.date() });
      const run = () => native.apply(callback, globalThis, rest);
      runCallback(sites, delay, inBackground, () => drawingFrom(isLogged ? "main" : "timers", run));
    };
    const awaited = !inBackground && delay <= limit;
    /** @type {Timer} */
    const timer = { fire, due: schedule.now() + delay, delay, repeats, awaited, sites, logged, startedAt: native.now() + skipped.ms };
    const fallDue = () => {
      if (schedule.holds(timer)) return;
      if (isLogged && shutter.isOpen) shutter.waiting.set(id, timer);
      else fire();
    };
    const id = native.apply(original, self, [fallDue, requested]);
    timers.set(id, timer);
    return id;
  });
  intercept(globalThis, repeats ? "clearInterval" : "clearTimeout", (original, self, args) => {
    if (timers.get(args[0])?.awaited) stir();
    timers.delete(args[0]);
    return native.apply(original, self, args);
  });
}

function closeShutter() {
  shutter.isOpen = false;
  for (const [id, timer] of shutter.waiting) native.setTimeout(() => timers.get(id) === timer && timer.fire(), 0);
  shutter.waiting.clear();
}

/** When an animation frame last ran a callback. */
let lastFrameAt = -Infinity;

const requestFrame = globalThis.requestAnimationFrame?.bind(globalThis);

intercept(globalThis, "requestAnimationFrame", (original, self, args) => {
  const [callback] = args;
  if (typeof callback !== "function") return native.apply(original, self, args);
  const sites = sitesOf(callback, FRAME_MS).slice(0, 1);
  const inBackground = isBackground(sites);
  const id = native.apply(original, self, [
    (/** @type {number} */ time) => {
      awaitedFrames.delete(id);
      lastFrameAt = native.now();
      runCallback(sites, FRAME_MS, inBackground, () => drawingFrom("frames", () => callback(time + skipped.ms)));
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
    if (!pending.has(site) && native.now() - firedAt > 300) recurring.delete(site);
  }
});
