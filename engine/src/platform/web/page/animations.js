// Waits for short animations, and stops long ones where the recording and its replays can all show them alike.

const MAX_AWAITED_ANIMATION_MS = 1000;
/** A screenshot that is given up must not leave the page stopped. */
const MAX_FROZEN_MS = 3000;

/** In a replay: the animations that stand where the recording had them, each with its own speed. @type {Map<Animation, number>} */
const heldAnimations = new Map();

function runningAnimations() {
  return allRoots()
    .flatMap((root) => root.getAnimations())
    .filter((animation) => animation.playState === "running" && animation.timeline instanceof DocumentTimeline && !heldAnimations.has(animation));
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
  const [type, property] = animation instanceof CSSTransition ? ["transitionend", "onTransitionEnd"] : ["animationend", "onAnimationEnd"];
  const listens = (/** @type {EventTarget} */ node) => {
    const types = listenerTypes.get(node);
    return (types?.has(type) && types.size < DELEGATION_ROOT_TYPES) || Reflect.get(node, `on${type}`) || reactPropsOf(node)?.[property];
  };
  for (let element = target; element; element = renderedParent(element)) if (listens(element)) return true;
  return Boolean(listens(document) || listens(window));
}

/** Ends at once the short animations that no script watches, and in a replay all short ones. Counts the rest. */
function awaitedAnimations() {
  const short = runningAnimations().filter((animation) => remainingMs(animation) <= MAX_AWAITED_ANIMATION_MS);
  return short.filter((animation) => {
    const target = /** @type {KeyframeEffect} */ (animation.effect).target;
    if (target && (tickingNodes.has(target) || !isNews(target, 2 * MAX_AWAITED_ANIMATION_MS))) return false;
    const watched = isWatched(animation, target);
    if (!watched || config.playback) animation.finish();
    return watched;
  }).length;
}

/** @param {Animation} animation */
function isEndless(animation) {
  return remainingMs(animation) === Infinity;
}

/** Names an animation alike in a recording and its replay. @param {Animation} animation */
function animationHash(animation) {
  const effect = /** @type {KeyframeEffect} */ (animation.effect);
  const name = Reflect.get(animation, "animationName") ?? Reflect.get(animation, "transitionProperty") ?? animation.id;
  let place = `${window === window.top ? "" : realmName} ${name} ${effect.pseudoElement}`;
  for (let element = effect.target; element; element = renderedParent(element)) {
    place += ` ${Array.prototype.indexOf.call(element.parentNode?.children ?? [], element)}`;
  }
  return hashOf(place);
}

/** In a replay, holds each animation where the recording's screenshot had it, and ends those that had ended by then. */
function followRecordedAnimations() {
  const recording = config.playback;
  if (!recording?.isConducted) return;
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
    } else if (heldAnimations.delete(animation) || (remainingMs(animation) > MAX_AWAITED_ANIMATION_MS && remainingMs(animation) <= timeLeft)) {
      animation.playbackRate = speed;
      animation.finish();
    }
  }
}

/** The browser draws a layer's text anew when its animation stops, as each did in the recording. So each must run first. */
async function restartMovedAnimations() {
  const positions = new Map(config.playback?.animations.map(({ animation, ms }) => [animation, ms]));
  const moved = [...heldAnimations].filter(([animation]) => animation.playbackRate === 0 && positions.get(animationHash(animation)) !== animation.currentTime);
  if (moved.length === 0) return;
  for (const [animation, speed] of moved) {
    heldAnimations.delete(animation);
    animation.playbackRate = speed;
  }
  await nextFrame();
  await nextFrame();
}

/** @type {Array<() => void>} */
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
    Object.assign(animation, { playbackRate, currentTime }, isRunning ? { startTime } : {});
  });
}

/** SVG's own animations have one clock for each drawing. Returns how many were rewound. */
function rewindDrawings() {
  const endless = allRoots().flatMap((root) => [...root.querySelectorAll('svg [repeatCount="indefinite"], svg [repeatDur="indefinite"]')]);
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
 * Holds the page still for a screenshot: hides the caret, puts timers off, rewinds endless animations, and stops the
 * others where they are.
 */
api.freeze = async () => {
  api.thaw();
  await restartMovedAnimations();
  followRecordedAnimations();
  awaitedAnimations();
  shutter.isOpen = true;
  const overdue = native.setTimeout(api.thaw, MAX_FROZEN_MS);
  thaws.push(closeShutter, () => native.clearTimeout(overdue));
  /** @type {AnimationPosition[]} */
  const animations = [];
  const running = runningAnimations().filter((animation) => animation.playbackRate !== 0);
  const endless = running.filter(isEndless);
  for (const animation of running) {
    const ms = endless.includes(animation) ? 0 : Math.round(Number(animation.currentTime));
    if (!endless.includes(animation)) animations.push({ animation: animationHash(animation), ms });
    stopAt(animation, ms);
  }
  const caret = focusedElement()?.animate({ caretColor: "transparent" }, { fill: "forwards" });
  if (caret) thaws.push(() => caret.cancel());
  return { hasStoppedMotion: rewindDrawings() + endless.length > 0, animations };
};

api.thaw = () => {
  for (const thaw of thaws.splice(0)) thaw();
};
