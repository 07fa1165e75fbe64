// Chooses the page by the address, keeps it current, and takes the keys that work everywhere.

import { createTask } from "./actions.js";
import { get } from "./api.js";
import { costView } from "./cost.js";
import { byId, failure, html, toast } from "./dom.js";
import { graphView } from "./graph.js";
import { inboxView } from "./inbox.js";
import { restorePlace, savePlace } from "./place.js";
import { taskView } from "./task.js";

const main = byId("main");
/** @type {import("./api.js").View} */
let view;
/** That of `view`. After Back the browser has another, before it says so. */
let address = "";
let isRefreshing = false;
let isDue = false;

function route() {
  if (!location.hash) history.replaceState(history.state, "", "#/");
  address = location.hash.split("?")[0];
  const [page = "", task = "", tab = ""] = address.split("/").slice(1);
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  if (page === "task") {
    view = taskView(decoded(task), tab);
  } else if (page === "graph") {
    view = graphView();
  } else {
    view = page === "cost" ? costView() : inboxView();
  }
  for (const link of document.querySelectorAll(".bar nav a")) {
    link.ariaCurrent = link.getAttribute("href") === `#/${page}` ? "page" : null;
  }
  document.title = "trellis";
  main.replaceChildren(html("p", { class: "dim" }, "Loading…"));
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
  refresh();
}

/** @param {string} part */
function decoded(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

/**
 * One at a time. News that comes meanwhile leads to one more.
 * @param {string[]} [changed]
 */
async function refresh(changed) {
  isDue = isRefreshing;
  if (isRefreshing) return;
  isRefreshing = true;
  const shown = view;
  try {
    await shown.refresh(shown.element.isConnected ? changed : undefined);
    if (shown === view && !shown.element.isConnected) {
      main.replaceChildren(shown.element);
      restorePlace(history.state ?? {});
    }
  } catch (error) {
    // What is on the screen stays, and the banner says that it is old.
    if (shown === view && !shown.element.isConnected) main.replaceChildren(failure(error, () => refresh()));
  }
  isRefreshing = false;
  if (isDue) refresh();
}

/** @param {string} trouble Empty while all is well. */
function showConnection(trouble) {
  byId("connection").textContent = trouble;
  byId("connection").hidden = !trouble;
  document.body.classList.toggle("is-disconnected", Boolean(trouble));
}

/** Asks for news for as long as the page is open. */
async function listen() {
  let heard = {};
  for (;;) {
    try {
      const news = await get("news", heard);
      const wasAway = !("version" in heard) || !byId("connection").hidden;
      heard = { version: news.version, notice: news.notice };
      showConnection(news.problem ? `Nothing new can run until this is mended. ${news.problem}` : "");
      if (!news.problem && (wasAway || news.tasks.length > 0 || news.notices.length > 0)) refresh(wasAway || news.notices.length > 0 ? undefined : news.tasks);
      for (const notice of news.notices) toast(`${notice.task}: ${notice.message}`, notice.ok);
    } catch (error) {
      const isRefused = error instanceof Error && error.cause === 401;
      const remedy = isRefused ? "trellis was started again: open" : "If trellis has stopped, start it again and open";
      showConnection(`Disconnected, so this may be out of date. ${remedy} the new address that it prints.`);
    }
    await new Promise((resolve) => setTimeout(resolve, document.hidden ? 3000 : 400));
  }
}

/** @param {KeyboardEvent} event */
function press(event) {
  const isTyping = event.target instanceof Element && event.target.closest("input, textarea, dialog");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "n") {
    createTask();
  } else if (event.key === "/" && main.querySelector("input")) {
    main.querySelector("input")?.focus();
  } else if (event.key === "f") {
    /** @type {HTMLElement | null} */ (main.querySelector("[aria-keyshortcuts=f]"))?.click();
  } else if (event.key === "j" || event.key === "k") {
    const stops = /** @type {HTMLElement[]} */ ([...main.querySelectorAll(".row, .line > button")]).filter((stop) => !stop.closest("details:not([open])"));
    const index = stops.findIndex((stop) => stop === document.activeElement);
    stops[Math.max(0, index + (event.key === "j" ? 1 : -1))]?.focus();
  } else {
    return;
  }
  event.preventDefault();
}

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const theme = (document.documentElement.dataset.theme || system) === "dark" ? "light" : "dark";
  document.documentElement.dataset.theme = theme;
  localStorage.setItem("theme", theme);
}

document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
byId("theme").addEventListener("click", switchTheme);
byId("create").addEventListener("click", createTask);
addEventListener("hashchange", route);
addEventListener("outdated", () => refresh());
addEventListener("keydown", press);
// The browser would restore the place before there is anything to scroll.
history.scrollRestoration = "manual";
for (const name of ["click", "scrollend", "focusin", "pagehide"]) {
  addEventListener(name, () => view.element.isConnected && address === location.hash.split("?")[0] && savePlace(), { capture: true });
}
route();
listen();
get("project").then(
  (project) => (byId("project").textContent = project.name),
  () => {},
);
