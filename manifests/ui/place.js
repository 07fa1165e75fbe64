// Where the reader is on a page. It is kept with the address, so that it outlasts a reload and Back.

/** @typedef {{scroll?: number, link?: string | null, canvas?: [number, number]}} Place */

/**
 * A page's settings, such as a search or a period.
 * @param {() => unknown} draw Called after each change.
 */
export function settings(draw) {
  const [page, query] = location.hash.split("?");
  const values = new URLSearchParams(query);
  const set = (/** @type {string} */ name, /** @type {string} */ value) => {
    if (value) values.set(name, value);
    else values.delete(name);
    history.replaceState(history.state, "", `${page}${values.size > 0 ? `?${values}` : ""}`);
    draw();
  };
  return { get: (/** @type {string} */ name) => values.get(name) ?? "", set };
}

export function savePlace() {
  const canvas = document.querySelector(".canvas");
  const link = document.activeElement?.closest("main a")?.getAttribute("href");
  history.replaceState({ scroll: scrollY, link, canvas: canvas && [canvas.scrollLeft, canvas.scrollTop] }, "");
}

/** @param {Place} place */
export function restorePlace({ scroll, link, canvas }) {
  /** @type {HTMLElement | null} */
  const focused = link ? document.querySelector(`main a[href="${CSS.escape(link)}"]`) : null;
  focused?.focus({ preventScroll: true });
  if (canvas) document.querySelector(".canvas")?.scrollTo(...canvas);
  scrollTo(0, scroll ?? 0);
}
