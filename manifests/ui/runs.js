// What a task has done: its output as it comes, and each run with its prompt.

import { get, pathOf } from "./api.js";
import { card, html, messageOf, show } from "./dom.js";
import { clock, count, dollars, duration } from "./words.js";

/** @typedef {import("./api.js").Run} Run */
/** @typedef {{text: string, start: number, end: number, size: number}} Piece */

/** A log keeps this many lines on the page while it is followed. */
const KEPT_LINES = 1000;

/**
 * @param {string} task
 * @returns {import("./task.js").Pane}
 */
export function runsPane(task) {
  const live = html("pre", { class: "log", tabindex: 0, role: "log", "aria-label": "Live output" });
  const timeline = html("ol", { class: "timeline" });
  const nothing = html("p", { class: "dim" }, "Nothing has run yet.");
  /** @type {Map<number, ReturnType<typeof runItem>>} */
  const items = new Map();
  let after = 0;

  /** @param {import("./api.js").Detail} detail */
  async function update({ row, status }) {
    /** @type {{events: {time: string, text: string}[], skipped: number, last: number | null}} */
    const { events, skipped, last } = await get(`${pathOf(task)}/events`, { after });
    keepAtEnd(live, () => {
      if (skipped > 0) live.append(`[${count(skipped, "line")} left out; each run's raw output has them]\n`);
      live.append(...events.map((event) => `${clock(event.time)}  ${event.text}\n`));
      if (live.childNodes.length <= KEPT_LINES) return;
      while (live.childNodes.length >= KEPT_LINES) live.firstChild?.remove();
      live.prepend("[earlier lines are left out; each run's raw output has them]\n");
    });
    after = last ?? after;
    live.hidden = !live.hasChildNodes();
    nothing.hidden = !live.hidden;
    for (const run of status.runs) {
      const item = items.get(run.number) ?? runItem(task, run.number);
      if (!items.has(run.number)) timeline.prepend(item.element);
      items.set(run.number, item);
      item.update(run, row.group === "running");
    }
    runs.hidden = items.size === 0;
  }

  const runs = card("Runs, the latest first", timeline);
  return { element: html("div", {}, card("Live output", nothing, live), runs), update };
}

/**
 * Follows the end of `box` through `change`, unless the reader has scrolled away from it.
 * @param {HTMLElement} box
 * @param {() => void} change
 */
function keepAtEnd(box, change) {
  const wasAtEnd = box.scrollHeight - box.scrollTop - box.clientHeight < 40;
  change();
  if (wasAtEnd) requestAnimationFrame(() => (box.scrollTop = box.scrollHeight));
}

/**
 * @param {string} task
 * @param {number} number
 */
function runItem(task, number) {
  const facts = html("div");
  const prompt = fileBox("Prompt", `${pathOf(task)}/runs/${number}/prompt`, { from: 0 });
  const output = fileBox("Raw output", `${pathOf(task)}/runs/${number}/output`, {});
  const element = html("li", {}, facts, prompt.element, output.element);

  /**
   * @param {Run} run
   * @param {boolean} isRunning
   */
  function update(run, isRunning) {
    const isLive = run.ending === null && isRunning;
    const tokens = run.usage.input_tokens + run.usage.output_tokens;
    const figures = [
      clock(run.started),
      run.agent,
      run.seconds > 0 && duration(run.seconds),
      tokens > 0 && `${tokens.toLocaleString()} tokens`,
      run.usage.cost_usd !== null && dollars(run.usage.cost_usd),
    ];
    const tone = run.ending === "finished" ? "good" : "bad";
    element.className = isLive ? "busy" : tone;
    prompt.element.hidden = run.agent === null;
    show(
      facts,
      html("p", {}, html("strong", {}, `${run.number}. ${run.phase}`), `: ${run.ending ?? (isLive ? "running" : "no ending recorded")}`),
      html("p", { class: "dim small" }, figures.filter(Boolean).join(" · ")),
    );
    output.follow();
  }

  return { element, update };
}

/**
 * Shows one piece of a file at a time, so that its size does not matter.
 * @param {string} title
 * @param {string} path
 * @param {Record<string, number>} first Which piece comes first. With none named, it is the last.
 */
function fileBox(title, path, first) {
  const text = html("pre", { class: "log", tabindex: 0 });
  const controls = html("div", { class: "buttons small" });
  let wanted = first;

  /** @param {Record<string, number>} query */
  async function load(query) {
    wanted = query;
    try {
      /** @type {Piece} */
      const piece = await get(path, query);
      const write = () => (text.textContent = piece.text || "(empty)");
      if ("from" in query) {
        write();
        text.scrollTop = 0;
      } else {
        keepAtEnd(text, write);
      }
      const go = (/** @type {string} */ label, /** @type {Record<string, number>} */ query, /** @type {boolean} */ disabled) =>
        html("button", { "data-key": label, disabled, click: () => load(query) }, label);
      const kib = (/** @type {number} */ bytes) => Math.round(bytes / 1024).toLocaleString();
      show(
        controls,
        piece.end - piece.start < piece.size && [
          go("Start", { from: 0 }, piece.start === 0),
          go("Earlier", { to: piece.start }, piece.start === 0),
          go("Later", { from: piece.end }, piece.end === piece.size),
          go("End", {}, piece.end === piece.size),
          html("span", { class: "dim", "data-start": piece.start }, `${kib(piece.start)} to ${kib(piece.end)} of ${kib(piece.size)} KiB`),
        ],
      );
    } catch (error) {
      text.textContent = messageOf(error);
    }
  }

  /** @type {HTMLDetailsElement} */
  const element = html("details", { toggle: () => element.open && load(wanted) }, html("summary", {}, title), text, controls);
  return { element, follow: () => element.open && Object.keys(wanted).length === 0 && load(wanted) };
}
