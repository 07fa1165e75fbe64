// All tasks, by what they need.

import { createTask } from "./actions.js";
import { get } from "./api.js";
import { figures } from "./cost.js";
import { badge, chips, empty, html, sentence, show } from "./dom.js";
import { GROUPS, PROOF_TONES, addressOf, dollars, toneOf } from "./words.js";

/** How many rows of a group are drawn at first, and with each "Show more". */
const STEP = 50;
/** It lasts while a task's page is open. */
const filter = { words: "", group: "" };

/** @returns {import("./api.js").View} */
export function inboxView() {
  /** @type {import("./api.js").Row[]} */
  let rows = [];
  /** @type {Record<string, number>} */
  const shown = {};
  const top = html("div");
  const filters = html("div");
  const list = html("div");
  const search = html("input", {
    type: "search",
    placeholder: "Search tasks",
    "aria-label": "Search tasks",
    value: filter.words,
    input: () => {
      filter.words = search.value;
      draw();
    },
  });
  const tools = html("div", { class: "tools" }, search, filters);
  const key = (/** @type {string} */ name) => html("kbd", {}, name);
  const keys = html("p", { class: "keys" }, key("j"), " ", key("k"), " move   ", key("/"), " search   ", key("n"), " new task");
  keys.classList.add("lines");

  function draw() {
    const words = filter.words.toLowerCase().split(/\s+/);
    const found = rows.filter((row) => {
      const text = [row.task, row.title, row.label, row.message, row.proof].join(" ").toLowerCase();
      return words.every((word) => text.includes(word));
    });
    const groups = Object.keys(GROUPS)
      .map((group) => ({ group, members: found.filter((row) => row.group === group) }))
      .filter(({ group, members }) => members.length > 0 || group === filter.group);
    /** @type {[string, string][]} */
    const choices = groups.map(({ group, members }) => [group, `${GROUPS[group]} ${members.length}`]);
    const choose = (/** @type {string} */ group) => {
      filter.group = group;
      draw();
    };
    show(filters, chips("Filter", [["", "All"], ...choices], filter.group, choose));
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
    const limit = shown[group] ?? STEP;
    const more = () => {
      shown[group] = (shown[group] ?? STEP) + 4 * STEP;
      draw();
    };
    return html(
      "section",
      { class: "group", "data-group": group },
      html("h2", {}, GROUPS[group], html("span", {}, members.length)),
      html("ul", { class: "card" }, members.slice(0, limit).map(item)),
      members.length > limit && html("button", { "data-key": `more ${group}`, click: more }, `Show more (${members.length - limit} hidden)`),
    );
  }

  async function refresh() {
    /** @type {import("./api.js").Overview} */
    const overview = await get("tasks");
    rows = overview.tasks;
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
    { class: `row ${toneOf(row)}`, href: addressOf(row.task), "data-key": row.task },
    html("span", { class: "title" }, row.title || row.task),
    html("span", { class: "reason" }, sentence(row.message)),
    facts,
  );
  return html("li", {}, link);
}
