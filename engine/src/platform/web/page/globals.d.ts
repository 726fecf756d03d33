// The scripts in this folder are joined inside one function, which retap gives this argument.
declare const config: {
  /** Seeds the realm's randomness. */
  seed: string;
  /** 64 hex digits that seed `crypto`. Empty in a replay of format 1, when it drew from `seed`. */
  cryptoSeed: string;
  /** Present in an exploration: where its writes may go. */
  writes?: { local: boolean; remote: boolean; hosts: string[]; deletions: boolean };
  /** How far the clock that the user set is ahead of the run's own. */
  clockShiftMs: number;
  /** Taps are sent as touches. */
  hasTouch: boolean;
  /** Timers that have done nothing are no longer waited for. */
  skipsInertTimers: boolean;
  /** How many inputs the surface has taken. */
  epoch: number;
  /** Distinguishes the documents that one tab loads, or the workers that it starts. */
  visit: number;
  /** What the browser context's clipboard holds, by media type. */
  clipboard: Record<string, string>;
  /** Present in an offline replay. */
  playback?: ReplayClock;
};

/** Where an offline replay stands in its recording. Times are in milliseconds since 1970. */
interface ReplayClock {
  /** Added to the real clock to get the recording's. */
  clockOffsetMs: number;
  /** The interval of the recording that is being replayed. */
  startMs: number;
  horizonMs: number;
  locale: string;
  hasOneRandomStream: boolean;
  /** retap fires the page's logged timers, and supplies the positions of its long animations. */
  controlsTimers: boolean;
  /** The replay is a fork of `chaos`. */
  isFork: boolean;
  animations: AnimationPosition[];
}

interface AnimationPosition {
  animation: number;
  ms: number;
}

interface TimerFired {
  site: number;
  delayMs: number;
  clockMs: number;
}

interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
}
