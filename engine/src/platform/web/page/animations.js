// Waits for short animations, and stops long ones at a position that a recording and its replays can share.

const MAX_AWAITED_ANIMATION_MS = 1000;
/** An abandoned screenshot must not leave the page frozen. */
const MAX_FROZEN_MS = 3000;

/**
 * In a replay: the animations that are held at their recorded position, each with its own speed.
 * @type {Map<Animation, number>}
 */
const heldAnimations = new Map();

function runningAnimations() {
  const animations = allRoots().flatMap((root) => root.getAnimations());
  return animations.filter((animation) => {
    const isRunning = animation.playState === "running" && animation.timeline instanceof DocumentTimeline;
    return isRunning && !heldAnimations.has(animation);
  });
}

/** @param {Animation} animation */
function remainingMs(animation) {
  const end = Number(animation.effect?.getComputedTiming().endTime);
  const elapsed = Number(animation.currentTime);
  return animation.playbackRate < 0 ? elapsed : (end - elapsed) / animation.playbackRate;
}

/** A target with this many types of listener is a framework's root, which listens to everything. */
const DELEGATION_ROOT_TYPES = 40;

/**
 * Whether a script could tell that the animation had ended early.
 * @param {Animation} animation
 * @param {Element | null} target
 */
function isWatched(animation, target) {
  if (!(animation instanceof CSSTransition || animation instanceof CSSAnimation)) return true;
  const isTransition = animation instanceof CSSTransition;
  const type = isTransition ? "transitionend" : "animationend";
  const reactProp = isTransition ? "onTransitionEnd" : "onAnimationEnd";
  const listens = (/** @type {EventTarget} */ node) => {
    const types = listenerTypes.get(node);
    if (types?.has(type) && types.size < DELEGATION_ROOT_TYPES) return true;
    return Boolean(Reflect.get(node, `on${type}`) || reactPropsOf(node)?.[reactProp]);
  };
  for (let element = target; element; element = renderedParent(element)) {
    if (listens(element)) return true;
  }
  return listens(document) || listens(window);
}

/** Finishes the short animations that no script watches, and in a replay all short ones. Returns how many are watched. */
function settleShortAnimations() {
  const short = runningAnimations().filter((animation) => remainingMs(animation) <= MAX_AWAITED_ANIMATION_MS);
  let watchedCount = 0;
  for (const animation of short) {
    const target = /** @type {KeyframeEffect} */ (animation.effect).target;
    if (target) {
      if (tickingNodes.has(target)) continue;
      const isFresh = recordChange(target, 2 * MAX_AWAITED_ANIMATION_MS);
      if (!isFresh) continue;
    }
    const watched = isWatched(animation, target);
    if (!watched || config.playback) animation.finish();
    if (watched) watchedCount++;
  }
  return watchedCount;
}

const MAX_WATCHED_PLACEHOLDERS = 20;

/** A placeholder's transition has no events and is not among `getAnimations`, so only its style shows that it runs. */
function placeholderLooks() {
  const fields = Array.from(document.querySelectorAll(":placeholder-shown")).slice(0, MAX_WATCHED_PLACEHOLDERS);
  const styles = fields.map((field) => getComputedStyle(field, "::placeholder"));
  const fading = styles.filter((style) => parseFloat(style.transitionDuration) > 0);
  return fading.map((style) => `${style.opacity} ${style.color}`).join();
}

/** @param {Animation} animation */
function isEndless(animation) {
  return remainingMs(animation) === Infinity;
}

/** Identifies an animation in both a recording and its replay. @param {Animation} animation */
function animationHash(animation) {
  const effect = /** @type {KeyframeEffect} */ (animation.effect);
  const name = Reflect.get(animation, "animationName") ?? Reflect.get(animation, "transitionProperty") ?? animation.id;
  let place = `${frameName()} ${name} ${effect.pseudoElement}`;
  for (let element = effect.target; element; element = renderedParent(element)) {
    place += ` ${Array.prototype.indexOf.call(element.parentNode?.children ?? [], element)}`;
  }
  return hashOf(place);
}

/** In a replay, holds each animation where the recording's screenshot had it, and ends those that had ended by then. */
function followRecordedAnimations() {
  const recording = config.playback;
  if (!recording?.controlsTimers) return;
  for (const animation of heldAnimations.keys()) {
    // The page has cancelled or reversed it.
    if (animation.playState === "idle" || animation.playbackRate !== 0) heldAnimations.delete(animation);
  }
  const positions = new Map(recording.animations.map(({ animation, ms }) => [animation, ms]));
  const finite = runningAnimations().filter((animation) => !isEndless(animation));
  for (const animation of [...heldAnimations.keys(), ...finite]) {
    const position = positions.get(animationHash(animation));
    const speed = heldAnimations.get(animation) ?? animation.playbackRate;
    const timeLeft = recording.horizonMs - recording.startMs + MAX_AWAITED_ANIMATION_MS;
    if (position !== undefined) {
      heldAnimations.set(animation, speed);
      Object.assign(animation, { playbackRate: 0, currentTime: position });
      continue;
    }
    const wasHeld = heldAnimations.delete(animation);
    const remaining = remainingMs(animation);
    const endsInThisStep = remaining > MAX_AWAITED_ANIMATION_MS && remaining <= timeLeft;
    if (wasHeld || endsInThisStep) {
      animation.playbackRate = speed;
      animation.finish();
    }
  }
}

/**
 * Lets the held animations whose position has changed run for a moment. The browser redraws a layer's text when its
 * animation stops, and that happened at each screenshot of the recording.
 */
async function restartMovedAnimations() {
  const positions = new Map(config.playback?.animations.map(({ animation, ms }) => [animation, ms]));
  const moved = [...heldAnimations].filter(([animation]) => {
    return animation.playbackRate === 0 && positions.get(animationHash(animation)) !== animation.currentTime;
  });
  if (moved.length === 0) return;
  for (const [animation, speed] of moved) {
    heldAnimations.delete(animation);
    animation.playbackRate = speed;
  }
  await nextFrame();
  await nextFrame();
}

/** What `thaw` does to undo `freeze`. @type {Array<() => void>} */
const thaws = [];

/**
 * @param {Animation} animation
 * @param {number} position
 */
function stopAt(animation, position) {
  const { currentTime, playbackRate, startTime } = animation;
  Object.assign(animation, { playbackRate: 0, currentTime: position });
  thaws.push(() => {
    if (animation.playState === "idle" || animation.playbackRate !== 0) return;
    const isRunning = animation.playState === "running" && startTime !== null;
    animation.playbackRate = playbackRate;
    animation.currentTime = currentTime;
    if (isRunning) animation.startTime = startTime;
  });
}

/** SVG's own animations have one clock for each drawing. Returns how many were rewound. */
function rewindDrawings() {
  const endless = queryAllRoots('svg [repeatCount="indefinite"], svg [repeatDur="indefinite"]');
  const drawings = new Set(endless.map((element) => /** @type {SVGElement} */ (element).ownerSVGElement));
  for (const drawing of drawings) {
    if (!drawing || drawing.animationsPaused()) continue;
    const time = drawing.getCurrentTime();
    drawing.pauseAnimations();
    drawing.setCurrentTime(0);
    thaws.push(() => {
      drawing.setCurrentTime(time);
      drawing.unpauseAnimations();
    });
  }
  return drawings.size;
}

/**
 * Holds the page still for a screenshot: hides the caret, defers timers, rewinds endless animations, and stops the
 * others where they are.
 */
api.freeze = async () => {
  api.thaw();
  await restartMovedAnimations();
  followRecordedAnimations();
  settleShortAnimations();
  timerPause.isActive = true;
  const thawTimer = native.setTimeout(api.thaw, MAX_FROZEN_MS);
  thaws.push(resumeTimers, () => native.clearTimeout(thawTimer));
  /** @type {AnimationPosition[]} */
  const animations = [];
  const running = runningAnimations().filter((animation) => animation.playbackRate !== 0);
  const endless = running.filter(isEndless);
  for (const animation of running) {
    if (endless.includes(animation)) {
      stopAt(animation, 0);
      continue;
    }
    const ms = Math.round(Number(animation.currentTime));
    animations.push({ animation: animationHash(animation), ms });
    stopAt(animation, ms);
  }
  const caret = focusedElement()?.animate({ caretColor: "transparent" }, { fill: "forwards" });
  if (caret) thaws.push(() => caret.cancel());
  const rewoundDrawings = rewindDrawings();
  return { hasStoppedMotion: rewoundDrawings > 0 || endless.length > 0, animations };
};

api.thaw = () => {
  for (const thaw of thaws.splice(0)) thaw();
};
