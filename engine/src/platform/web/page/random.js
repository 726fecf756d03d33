// Draws the realm's randomness from the run's seed, so that a replay sees the same numbers.
// Each input starts a new stream, so one draw more or less cannot shift all that follow.
// Animation frames and rapid timers run at the machine's own pace, so each kind draws from a stream of its own.

const randomStreams = { main: new Uint32Array(4), frames: new Uint32Array(4), timers: new Uint32Array(4) };
let randomState = randomStreams.main;

/** Distinguishes this realm's stream from those of its siblings. The origin is left out, as a replay may change it. */
const realmName = (() => {
  if (typeof window === "undefined") return `worker ${config.visit}`;
  let name = window === window.top ? `tab ${config.visit}` : location.pathname;
  for (let frame = /** @type {Window} */ (window); frame !== frame.parent; frame = frame.parent) {
    name += `/${Array.prototype.indexOf.call(frame.parent, frame)}`;
  }
  return name;
})();

/** The realm's name in the hashes of the log, which is empty for a top-level document. */
function frameName() {
  return window === window.top ? "" : realmName;
}

/** The sfc32 generator. */
function nextRandom() {
  const [a, b, c, counter] = randomState;
  const result = (a + b + counter) >>> 0;
  randomState[0] = b ^ (b >>> 9);
  randomState[1] = c + (c << 3);
  randomState[2] = ((c << 21) | (c >>> 11)) + result;
  randomState[3] = counter + 1;
  return result;
}

/** @param {number} epoch */
function reseed(epoch) {
  for (const [name, state] of Object.entries(randomStreams)) {
    state.fill(0);
    randomState = state;
    const suffix = name === "main" ? "" : ` ${name}`;
    const key = `${config.seed} ${realmName} ${epoch}${suffix}`;
    for (let position = 0; position < key.length; position++) {
      randomState[position % 3] ^= key.charCodeAt(position);
      nextRandom();
    }
    for (let round = 0; round < 16; round++) nextRandom();
  }
  randomState = randomStreams.main;
}

/**
 * @param {keyof typeof randomStreams} stream
 * @param {() => void} work
 */
function withRandomStream(stream, work) {
  if (!config.playback?.hasOneRandomStream) randomState = randomStreams[stream];
  try {
    work();
  } finally {
    randomState = randomStreams.main;
  }
}

reseed(config.epoch);
onInput.push(reseed);

intercept(Math, "random", () => {
  // Two draws fill the 53 bits of a double.
  const high = nextRandom() >>> 5;
  const low = nextRandom() >>> 6;
  return (high * 2 ** 26 + low) / 2 ** 53;
});
