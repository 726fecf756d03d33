// Collects the evidence of what this page changes by itself, which two runs of it may catch at different moments.

const MAX_UNPROMPTED_TEXTS = 200;
const MAX_MOVING = 50;
/** A larger element that is restyled is a layout, not a spinner or an icon. */
const MAX_RESTYLED_SHARE = 0.1;
/** How long retap waits, once, to see whether a canvas that read the time is a clock. */
const MAX_TICK_WAIT_MS = 1100;

const evidence = {
  /** @type {Set<string>} */
  texts: new Set(),
  address: false,
  random: false,
  /** @type {Set<Element>} */
  moving: new Set(),
  timeReadAt: -Infinity,
  mayShowClock: false,
  hasWaitedForClock: false,
};

/** @param {string | null | undefined} text */
function noteText(text) {
  if (!text || text.length > 2 * MAX_TICKING_TEXT || evidence.texts.size >= MAX_UNPROMPTED_TEXTS) return;
  const collapsed = collapseWhitespace(text);
  if (collapsed) evidence.texts.add(collapsed);
}

/** @param {Node} node */
function noteTextsOf(node) {
  if (!(node instanceof Element)) {
    noteText(node.nodeValue);
    return;
  }
  const elements = document.createTreeWalker(node, NodeFilter.SHOW_ELEMENT);
  let element = /** @type {Element | null} */ (node);
  for (let count = 0; element && count < MAX_MOVING; count++) {
    if (!element.matches("script, style")) noteText(element.textContent);
    for (const name of ["aria-label", "title", "alt"]) noteText(element.getAttribute(name));
    element = /** @type {Element | null} */ (elements.nextNode());
  }
}

/** @param {Element} element */
function noteMoving(element) {
  if (evidence.moving.size < MAX_MOVING) evidence.moving.add(element);
}

/** @param {MutationRecord} record */
function noteUnpromptedMutation(record) {
  const { target } = record;
  if (record.type === "attributes") {
    const element = /** @type {Element} */ (target);
    const isRoot = element === document.body || element === document.documentElement;
    if (isRoot || record.oldValue === element.getAttribute(record.attributeName ?? "")) return;
    noteTextsOf(element);
    if (record.attributeName === "aria-label") noteText(record.oldValue);
    noteMoving(element);
    return;
  }
  if (!changesWhatIsShown(record)) return;
  noteText(record.oldValue);
  for (const node of [...record.addedNodes, ...record.removedNodes]) noteTextsOf(node);
  const holder = record.type === "characterData" ? target.parentNode : target;
  if (holder !== document.body) noteText(holder?.textContent);
}

onMutations.push((records) => {
  if (!isUnprompted()) return;
  for (const record of records.slice(0, MAX_UNPROMPTED_TEXTS)) noteUnpromptedMutation(record);
});

for (const name of ["pushState", "replaceState"]) {
  intercept(History.prototype, name, (original, self, args) => {
    evidence.address ||= isUnprompted();
    return native.apply(original, self, args);
  });
}

/** @type {Array<[unknown, string]>} */
const RANDOM_SOURCES = [
  [Math, "random"],
  [Crypto.prototype, "getRandomValues"],
  [Crypto.prototype, "randomUUID"],
];
for (const [owner, name] of RANDOM_SOURCES) {
  intercept(owner, name, (original, self, args) => {
    evidence.random = true;
    return native.apply(original, self, args);
  });
}

for (const name of ["getSeconds", "getUTCSeconds", "toLocaleTimeString", "toLocaleString", "toTimeString", "toISOString"]) {
  intercept(Date.prototype, name, (original, self, args) => {
    evidence.timeReadAt = native.now();
    return native.apply(original, self, args);
  });
}

/** @param {unknown} canvas */
function noteDrawing(canvas) {
  if (!(canvas instanceof HTMLCanvasElement) || evidence.moving.has(canvas)) return;
  if (isUnprompted()) noteMoving(canvas);
  else evidence.mayShowClock ||= native.now() - evidence.timeReadAt < RENDER_LAG_MS;
}

/** @type {Array<[unknown, string[]]>} */
const DRAWING_CALLS = [
  [CanvasRenderingContext2D.prototype, ["fillText", "strokeText", "fillRect", "fill", "stroke", "drawImage", "putImageData"]],
  [globalThis.WebGLRenderingContext?.prototype, ["clear", "drawArrays", "drawElements"]],
  [globalThis.WebGL2RenderingContext?.prototype, ["clear", "drawArrays", "drawElements"]],
];
for (const [owner, names] of DRAWING_CALLS) {
  for (const name of names) {
    intercept(owner, name, (original, self, args) => {
      const result = native.apply(original, self, args);
      noteDrawing(self.canvas);
      return result;
    });
  }
}

/** A run can end before a clock's first tick, and only a tick distinguishes it from a still picture. */
async function awaitFirstTick() {
  if (!evidence.mayShowClock || evidence.hasWaitedForClock || config.playback) return;
  const waits = [...timers.values()].map((timer) => timer.due - schedule.now());
  const soon = waits.filter((wait) => wait <= MAX_TICK_WAIT_MS);
  if (soon.length === 0) return;
  evidence.hasWaitedForClock = true;
  // Timers fire in the order in which they are due.
  await waitAtMost(Math.max(...soon, 0) + FRAME_MS, () => {});
}

/** @param {Element} element */
function boxInView(element) {
  const { x, y, width, height } = element.getBoundingClientRect();
  const isEmpty = width === 0 || height === 0;
  const isOutside = x > innerWidth || y > innerHeight || x + width < 0 || y + height < 0;
  if (isEmpty || isOutside) return [];
  return [{ x: Math.floor(x), y: Math.floor(y), width: Math.ceil(width), height: Math.ceil(height) }];
}

/** Widens a box so that it covers a rotating element at any angle. @param {Box} box */
function sweptBox({ x, y, width, height }) {
  const margin = Math.ceil(Math.min(width, height) / 4);
  return { x: x - margin, y: y - margin, width: width + 2 * margin, height: height + 2 * margin };
}

function movingBoxes() {
  const long = runningAnimations().filter((animation) => remainingMs(animation) > MAX_AWAITED_ANIMATION_MS);
  const animated = long.flatMap((animation) => /** @type {KeyframeEffect} */ (animation.effect).target ?? []);
  const svgAnimations = document.querySelectorAll("animate, animateTransform, animateMotion");
  const drawings = Array.from(svgAnimations, (part) => part.closest("svg") ?? part);
  const builtIn = document.querySelectorAll("progress:indeterminate, marquee");
  const playing = Array.from(document.querySelectorAll("video")).filter((video) => !video.paused);
  const isSmall = (/** @type {Box} */ box) => box.width * box.height <= MAX_RESTYLED_SHARE * innerWidth * innerHeight;
  const boxes = [...animated, ...drawings, ...builtIn].flatMap(boxInView).filter(isSmall).map(sweptBox);
  boxes.push(...playing.flatMap(boxInView));
  for (const element of evidence.moving) {
    if (!element.isConnected) evidence.moving.delete(element);
    else if (element instanceof HTMLCanvasElement) boxes.push(...boxInView(element));
    else boxes.push(...boxInView(element).filter(isSmall).map(sweptBox));
  }
  return boxes.slice(0, MAX_MOVING);
}

function imagesThatMayMove() {
  const animatableFormat = /^(data:image\/gif|[^?]*\.(gif|svg|webp|apng)(\?|$))/i;
  const candidates = Array.from(document.images).filter((image) => animatableFormat.test(image.currentSrc));
  return candidates.slice(0, MAX_MOVING).flatMap((image) => {
    const url = image.currentSrc.slice(0, 2000);
    return boxInView(image).map((bounds) => ({ url, bounds }));
  });
}

/** Returns what has been collected since the last call. */
api.unprompted = async () => {
  await awaitFirstTick();
  const collected = {
    texts: [...evidence.texts],
    address: evidence.address,
    random: evidence.random,
    moving: movingBoxes(),
    images: imagesThatMayMove(),
  };
  evidence.texts = new Set();
  evidence.address = false;
  evidence.random = false;
  return collected;
};
