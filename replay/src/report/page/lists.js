// What the list of steps and the list of elements share: one current row, which the keys move.
const reportLists = {
  /**
   * Marks a row, makes it the one that Tab reaches, and scrolls it into view without moving the page.
   * @param {HTMLElement} list @param {HTMLElement} row @param {string} kind The value of `aria-current`.
   */
  makeCurrent(list, row, kind) {
    list.querySelector("[aria-current]")?.removeAttribute("aria-current");
    list.querySelector('[tabindex="0"]')?.setAttribute("tabindex", "-1");
    row.setAttribute("aria-current", kind);
    row.tabIndex = 0;
    const isAbove = row.offsetTop < list.scrollTop;
    const isBelow = row.offsetTop + row.offsetHeight > list.scrollTop + list.clientHeight;
    if (isAbove || isBelow) list.scrollTop = row.offsetTop - list.clientHeight / 2;
  },

  /**
   * Returns the row to which a key leads, if it is one that moves through a list.
   * @template Row
   * @param {KeyboardEvent} event @param {Row[]} rows @param {Row} current
   */
  rowForKey(event, rows, current) {
    const ROWS_PER_PAGE = 10;
    const offset = {
      ArrowDown: 1,
      ArrowUp: -1,
      PageDown: ROWS_PER_PAGE,
      PageUp: -ROWS_PER_PAGE,
      End: rows.length,
      Home: -rows.length,
    }[event.key];
    if (!offset || event.altKey || event.ctrlKey || event.metaKey) return undefined;
    event.preventDefault();
    return rows[Math.min(Math.max(rows.indexOf(current) + offset, 0), rows.length - 1)];
  },
};
