// The scripts in this folder are joined inside one function, which retap gives this argument.
declare const config: {
  /** Seeds the realm's randomness. */
  seed: string;
  /** How many inputs the surface has taken. */
  epoch: number;
  /** Tells apart the documents that one tab loads, or the workers that it starts. */
  visit: number;
  /** Present in an offline replay. */
  playback?: { clockOffsetMs: number; horizonMs: number; locale: string };
};

interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
}
