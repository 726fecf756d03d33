// Keeps every actor's video on one moment. Videos share the log's clock.
const reportVideos = (() => {
  const PAUSED_TOLERANCE_SECONDS = 0.002;
  const PLAYING_TOLERANCE_SECONDS = 0.3;

  const videos = [...document.querySelectorAll("video")];
  /** Where this script last put the videos, so that it can tell its own seeks from the reader's. */
  let lastSeekTime = -1;
  /** @type {(ms: number) => void} */
  let onMove = () => {};

  /** Moves the other videos to the time of one. @param {HTMLVideoElement} leader */
  function follow(leader) {
    const time = leader.currentTime;
    if (leader.paused) {
      const isOwnSeek = Math.abs(time - Math.min(lastSeekTime, leader.duration)) < PAUSED_TOLERANCE_SECONDS;
      if (isOwnSeek) return;
      lastSeekTime = time;
    }
    const tolerance = leader.paused ? PAUSED_TOLERANCE_SECONDS : PLAYING_TOLERANCE_SECONDS;
    for (const video of videos) {
      if (Math.abs(video.currentTime - time) > tolerance && time < video.duration) {
        video.currentTime = time;
      }
    }
    onMove(time * 1000);
  }

  function pause() {
    for (const video of videos) video.pause();
  }

  for (const video of videos) {
    video.addEventListener("timeupdate", () => {
      // A video that is not shown moves only because a step was chosen.
      if (video.offsetParent) follow(video);
    });
    video.addEventListener("play", () => {
      for (const other of videos) {
        if (!other.ended) other.play().catch(() => {});
      }
    });
    video.addEventListener("pause", () => {
      if (!video.ended) pause();
    });
  }

  return {
    pause,

    /** @param {number} ms */
    seek(ms) {
      pause();
      // Half a millisecond keeps rounding from landing on the frame before.
      lastSeekTime = (ms + 0.5) / 1000;
      for (const video of videos) video.currentTime = lastSeekTime;
    },

    /** @param {string | undefined} surface */
    highlight(surface) {
      for (const { parentElement: figure } of videos) {
        figure?.classList.toggle("active", figure.dataset.surface === surface);
      }
    },

    /** Calls the listener whenever a video plays on, or the reader seeks in it. @param {(ms: number) => void} listener */
    listen(listener) {
      onMove = listener;
    },
  };
})();
