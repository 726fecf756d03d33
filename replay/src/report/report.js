// Keeps the timeline, the videos and the step's details on one moment. Videos share the log's clock.
(() => {
  const PAUSED_TOLERANCE_SECONDS = 0.002;
  const PLAYING_TOLERANCE_SECONDS = 0.3;

  const links = /** @type {HTMLAnchorElement[]} */ ([...document.querySelectorAll(".steps a")]);
  const videos = [...document.querySelectorAll("video")];
  const list = /** @type {HTMLElement} */ (document.querySelector(".steps"));
  const detail = /** @type {HTMLElement} */ (document.getElementById("detail"));
  /** @type {HTMLAnchorElement | undefined} */
  let current;
  /** Where this script last put the videos, so that it can tell its own seeks from the reader's. */
  let lastSeekTime = -1;

  /** @param {HTMLAnchorElement} link */
  function show(link) {
    if (link === current) return;
    current?.removeAttribute("aria-current");
    current = link;
    link.setAttribute("aria-current", "step");
    const template = /** @type {HTMLTemplateElement} */ (document.getElementById(link.hash.replace("#step", "detail")));
    detail.replaceChildren(template.content.cloneNode(true));
    for (const video of videos) {
      video.parentElement?.classList.toggle("active", video.parentElement.dataset.surface === link.dataset.surface);
    }
    const isAbove = link.offsetTop < list.scrollTop;
    const isBelow = link.offsetTop + link.offsetHeight > list.scrollTop + list.clientHeight;
    if (isAbove || isBelow) {
      list.scrollTop = link.offsetTop - list.clientHeight / 2;
    }
  }

  /** @param {HTMLAnchorElement} link */
  function select(link) {
    show(link);
    // Half a millisecond keeps rounding from landing on the frame before.
    lastSeekTime = (Number(link.dataset.end) + 0.5) / 1000;
    for (const video of videos) {
      video.pause();
      video.currentTime = lastSeekTime;
    }
  }

  /** Moves the other videos and the timeline to the time of one video. @param {HTMLVideoElement} leader */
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
    const link = links.findLast((link) => Number(link.dataset.start) <= time * 1000);
    if (link) show(link);
  }

  /** Selects the step that a URL fragment names, and says whether there is one. @param {string} hash */
  function open(hash) {
    const link = links.find((link) => link.hash === hash);
    if (!link) return false;
    select(link);
    history.replaceState(null, "", hash);
    return true;
  }

  function revealTimeline() {
    document.getElementById("timeline")?.scrollIntoView();
  }

  for (const video of videos) {
    video.addEventListener("timeupdate", () => follow(video));
    video.addEventListener("play", () => {
      for (const other of videos) {
        if (!other.ended) other.play().catch(() => {});
      }
    });
    video.addEventListener("pause", () => {
      if (video.ended) return;
      for (const other of videos) other.pause();
    });
  }

  document.addEventListener("click", (event) => {
    const target = /** @type {Element} */ (event.target);
    const link = target.closest('a[href^="#step-"]');
    if (link && open(link.getAttribute("href") ?? "")) {
      event.preventDefault();
      if (!list.contains(link)) revealTimeline();
    }
    const command = target.closest(".copy")?.previousElementSibling;
    if (command) {
      getSelection()?.selectAllChildren(command);
      navigator.clipboard?.writeText(command.textContent ?? "").then(
        () => (target.textContent = "Copied"),
        () => {},
      );
    }
  });

  list.addEventListener("keydown", (event) => {
    const offset = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!offset || !current) return;
    const next = links[links.indexOf(current) + offset];
    if (!next) return;
    event.preventDefault();
    open(next.hash);
    next.focus({ preventScroll: true });
  });

  addEventListener("hashchange", () => {
    if (open(location.hash)) revealTimeline();
  });
  const opening = links.find((link) => "opens" in link.dataset) ?? links[0];
  if (open(location.hash)) revealTimeline();
  else if (opening) select(opening);
})();
