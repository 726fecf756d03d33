/**
 * Marks the control at a point, and says whether there was one. retap judges a tap on an element, but not on a point.
 * @param {{x: number, y: number} | null} point
 * @param {number} mark
 */
(point, mark) => {
  if (!point) return false;
  let hit = document.elementFromPoint(point.x, point.y);
  while (hit?.shadowRoot) {
    const inner = hit.shadowRoot.elementFromPoint(point.x, point.y);
    if (!inner || inner === hit) break;
    hit = inner;
  }
  const control = hit?.closest("a[href], button, summary, select, input, textarea, [role]") ?? hit;
  control?.setAttribute("data-chosen", String(mark));
  return Boolean(control);
};
