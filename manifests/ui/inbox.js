// All tasks, by what they need.

import { ask, createTask, request } from "./actions.js";
import { get, post } from "./api.js";
import { figures } from "./cost.js";
import { badge, chips, empty, html, sentence, show } from "./dom.js";
import { settings } from "./place.js";
import { GROUPS, PROOF_TONES, addressOf, count, dollars, toneOf } from "./words.js";

/** How many rows of a group are drawn at first, and with each "Show more". */
const STEP = 50;

/** @returns {import("./api.js").View} */
export function inboxView() {
  /** @type {import("./api.js").Row[]} */
  let rows = [];
  let isWatched = true;
  const place = settings(draw);
  const remember = place.set;
  const top = html("div");
  const filters = html("div");
  const list = html("div");
  /** @type {HTMLInputElement} */
  const search = html("input", {
    type: "search",
    placeholder: "Search tasks",
    "aria-label": "Search tasks",
    value: place.get("q"),
    input: () => remember("q", search.value),
  });
  const tools = html("div", { class: "tools" }, search, filters);
  const key = (/** @type {string} */ name) => html("kbd", {}, name);
  const keys = html("p", { class: "keys" }, key("j"), " ", key("k"), " move   ", key("/"), " search   ", key("n"), " new task");
  keys.classList.add("lines");

  function draw() {
    const filter = { words: place.get("q"), group: place.get("group") };
    const words = filter.words.toLowerCase().split(/\s+/);
    const found = rows.filter((row) => {
      const text = [row.task, row.title, row.label, row.message, row.proof].join(" ").toLowerCase();
      // What the report leaves out can still be searched for.
      return (row.is_counted || filter.words) && words.every((word) => text.includes(word));
    });
    const groups = Object.keys(GROUPS)
      .map((group) => ({ group, members: found.filter((row) => row.group === group) }))
      .filter(({ group, members }) => members.length > 0 || group === filter.group);
    /** @type {[string, string][]} */
    const choices = groups.map(({ group, members }) => [group, `${GROUPS[group]} ${members.length}`]);
    show(filters, chips("Filter", [["", "All"], ...choices], filter.group, (group) => remember("group", group)));
    tools.hidden = rows.length === 0;
    const sections = groups.filter(({ group, members }) => members.length > 0 && ["", group].includes(filter.group));
    if (rows.length === 0) {
      const button = html("button", { class: "primary", click: createTask }, "Create the first task");
      show(list, empty("No tasks yet", "Say in a sentence what should change. An agent works on it until your gates pass.", button));
    } else if (sections.length === 0) {
      show(list, empty("Nothing matches", "No task fits this search and filter."));
    } else {
      show(list, sections.map(({ group, members }) => section(group, members)));
    }
  }

  /**
   * @param {string} group
   * @param {import("./api.js").Row[]} members
   */
  function section(group, members) {
    const limit = Number(place.get(group)) || STEP;
    const more = () => remember(group, String(limit + 4 * STEP));
    // With no watcher, nothing carries on a task that a restart has cut off.
    const idle = members.filter((row) => !isWatched && group === "waiting" && !row.owner && (row.state === "Pending" || row.reason === "Dependency"));
    const buttons = [
      group === "ready" && members.length > 1 && html("button", { click: () => landAll(members) }, "Land all"),
      idle.length > 0 && html("button", { click: () => idle.forEach((row) => request(row.task, "run")) }, `Run ${count(idle.length, "task")}`),
    ];
    return html(
      "section",
      { class: "group", "data-group": group, "data-key": `group ${group}` },
      html("div", { class: "heading" }, html("h2", {}, GROUPS[group], html("span", {}, members.length)), buttons),
      idle.length > 0 && html("p", { class: "dim small" }, sentence("These go on by themselves only under `trellis watch`.")),
      html("ul", { class: "card" }, members.slice(0, limit).map(item)),
      members.length > limit && html("button", { "data-key": `more ${group}`, click: more }, `Show more (${members.length - limit} hidden)`),
    );
  }

  async function refresh() {
    /** @type {import("./api.js").Overview} */
    const overview = await get("tasks");
    rows = overview.tasks;
    isWatched = overview.watches;
    const waiting = rows.filter((row) => row.group === "needs_you").length;
    document.title = waiting ? `(${waiting}) trellis` : "trellis";
    const title = waiting ? `${waiting} ${waiting === 1 ? "task needs" : "tasks need"} you` : "Nothing needs you";
    const heading = html("div", { class: "heading" }, html("h1", {}, title), html("span", { class: "dim small" }, "Figures for the last 24 hours"));
    show(top, rows.length > 0 && [heading, figures(overview.usage, overview.daily_usd)]);
    draw();
  }

  return { element: html("div", {}, top, tools, list, keys), refresh };
}

/** @param {import("./api.js").Row} row */
function item(row) {
  const hasProof = row.group === "ready" || row.group === "merged";
  const facts = html(
    "span",
    { class: "facts" },
    row.cost_usd !== null && html("span", {}, dollars(row.cost_usd)),
    row.pr_url && html("span", {}, `#${row.pr_url.split("/").pop()}`),
    hasProof ? badge(PROOF_TONES[row.proof], row.proof) : badge(toneOf(row), row.label),
  );
  const link = html(
    "a",
    { class: `row ${toneOf(row)}`, href: addressOf(row.task) },
    html("span", { class: "title" }, row.title || row.task, row.owner && html("span", { class: "dim small" }, `  ${row.task.slice(row.owner.length + 2)}`)),
    html("span", { class: "reason" }, sentence(row.message)),
    facts,
  );
  return html("li", { "data-key": `task ${row.task}` }, link);
}

/** @param {import("./api.js").Row[]} rows */
function landAll(rows) {
  const list = html("ul", { class: "tests small" }, rows.map((row) => html("li", {}, row.title || row.task, " ", badge(PROOF_TONES[row.proof], row.proof))));
  const words = html("p", {}, "They are tested together with their base as that is then, and merged only if the gates pass.");
  ask(`Land ${count(rows.length, "task")}?`, "Land all", [words, list], () => post("land", { tasks: Object.fromEntries(rows.map((row) => [row.task, row.tree])) }));
}
