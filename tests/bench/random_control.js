/**
 * Scrolls a control that a tap would reach into view, and gives its centre; null if there is none.
 * Links to other origins and ways to end the session are left out.
 * @param {number} chance From 0 to 1; chooses the control.
 */
(chance) => {
  const CONTROLS = "a[href], button, summary, select, input, textarea, [role=button], [role=tab], [role=option], [role^=menuitem]";
  /** @type {(root: Document | ShadowRoot) => Element[]} */
  const everything = (root) => [...root.querySelectorAll("*")].flatMap((it) => [it, ...(it.shadowRoot ? everything(it.shadowRoot) : [])]);
  const isAllowed = (/** @type {Element} */ element) => {
    const link = element.closest("a");
    return (!link || link.origin === location.origin) && !/log ?out|shut ?down/i.test(element.textContent ?? "");
  };
  const controls = everything(document).filter((it) => it.matches(CONTROLS) && it.checkVisibility() && isAllowed(it));
  const first = Math.floor(chance * controls.length);
  for (const control of [...controls.slice(first), ...controls.slice(0, first)]) {
    control.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
    const box = control.getBoundingClientRect();
    const [x, y] = [Math.round(box.x + box.width / 2), Math.round(box.y + box.height / 2)];
    const hit = /** @type {Document | ShadowRoot} */ (control.getRootNode()).elementFromPoint(x, y);
    if (hit && control.contains(hit) && isAllowed(hit)) return { x, y };
  }
  return null;
};
