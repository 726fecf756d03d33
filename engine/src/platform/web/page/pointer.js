// Shows whoever watches a run where the next input goes. It is gone again before the input is sent.

/**
 * @param {{x: number, y: number} | null} point
 * @param {string} caption
 * @param {number} ms
 */
api.showPointer = async (point, caption, ms) => {
  const { x, y } = point ?? { x: innerWidth / 2, y: innerHeight - 60 };
  const marker = document.createElement("div");
  marker.popover = "manual";
  marker.textContent = `↖ ${caption}`;
  Object.assign(marker.style, {
    all: "initial",
    position: "fixed",
    inset: `${y}px auto auto ${x}px`,
    padding: "2px 10px 4px 3px",
    borderRadius: "0 12px 12px 12px",
    background: "#d6336c",
    color: "white",
    font: "600 15px system-ui",
    whiteSpace: "nowrap",
    pointerEvents: "none",
  });
  document.documentElement.append(marker);
  marker.showPopover();
  await waitAtMost(ms, () => {});
  marker.remove();
  await nextFrame();
};
