// What was spent, over time and by task.

import { get } from "./api.js";
import { card, chips, html, show, svg } from "./dom.js";
import { settings } from "./place.js";
import { addressOf, count, dollars, duration } from "./words.js";

/** @typedef {import("./api.js").Totals} Totals */
/** @typedef {"cost_usd" | "agent_calls" | "gate_minutes"} Measure */
/** @typedef {{usage: Totals, daily_usd: number | null, slots: (Totals & {at: string})[], tasks: (Totals & {task: string})[]}} Spending */

/** @type {[string, string][]} */
const PERIODS = [["1", "24 hours"], ["7", "7 days"], ["30", "30 days"]];
/** @type {[Measure, string][]} */
const MEASURES = [["cost_usd", "Cost"], ["agent_calls", "Agent calls"], ["gate_minutes", "Gate minutes"]];
const LISTED_TASKS = 20;
const HEIGHT = 240;

/**
 * @param {Totals} usage
 * @param {number | null} cap
 */
export function figures(usage, cap) {
  const figure = (/** @type {string} */ value, /** @type {string} */ label) =>
    html("div", { class: "card" }, html("strong", {}, value), html("span", {}, label));
  const tokens = (usage.input_tokens + usage.output_tokens).toLocaleString([], { notation: "compact" });
  const spent = cap === null ? "spent" : `spent of ${dollars(cap)} a day`;
  return html(
    "div",
    { class: "figures" },
    usage.cost_usd === null ? figure("–", "no cost reported") : figure(dollars(usage.cost_usd), spent),
    figure(usage.agent_calls.toLocaleString(), "agent calls"),
    tokens === "0" ? figure("–", "no tokens reported") : figure(tokens, "tokens"),
    figure(duration(usage.gate_minutes * 60), "in gates"),
  );
}

/** @returns {import("./api.js").View} */
export function costView() {
  const element = html("div");
  const place = settings(refresh);

  async function refresh() {
    const days = PERIODS.find(([value]) => value === place.get("days"))?.[0] ?? "1";
    const chosen = MEASURES.find(([value]) => value === place.get("measure"))?.[0];
    /** @type {Spending} */
    const spending = await get("spending", { since: `${days}d` });
    const measure = /** @type {Measure} */ (chosen || (spending.usage.cost_usd === null ? "agent_calls" : "cost_usd"));
    const periods = chips("Period", PERIODS, days, (value) => place.set("days", value));
    const measures = chips("Measure", MEASURES, measure, (value) => place.set("measure", value));
    const showAll = place.get("all") ? null : () => place.set("all", "1");
    const bars = barsOf(spending, measure, Number(days));
    const hasAny = bars.some((bar) => bar.value > 0);
    show(
      element,
      html("div", { class: "heading" }, html("h1", {}, "Cost"), periods),
      figures(spending.usage, days === "1" ? spending.daily_usd : null),
      card(
        days === "1" ? "By hour" : "By day",
        measures,
        hasAny ? plot(bars, measure) : html("p", { class: "empty dim" }, "Nothing was reported in this period."),
      ),
      spending.tasks.length > 0 && card("By task, the dearest first", table(spending, showAll)),
    );
  }

  return { element, refresh };
}

/**
 * One bar for each hour or day on the reader's clock.
 * @param {Spending} spending
 * @param {Measure} measure
 * @param {number} days
 */
function barsOf(spending, measure, days) {
  const bars = [];
  for (let back = days === 1 ? 24 : days; back >= 0; back--) {
    const start = new Date();
    if (days === 1) {
      start.setHours(start.getHours() - back, 0, 0, 0);
    } else {
      start.setHours(-24 * back, 0, 0, 0);
    }
    const label =
      days === 1
        ? start.toLocaleTimeString([], { timeStyle: "short", hourCycle: "h23" })
        : start.toLocaleDateString([], { month: "short", day: "numeric" });
    bars.push({ start, label, value: 0 });
  }
  for (const slot of spending.slots) {
    const at = new Date(slot.at);
    const bar = bars.findLast((bar) => bar.start <= at) ?? bars[0];
    bar.value += slot[measure] ?? 0;
  }
  return bars;
}

/**
 * @param {{label: string, value: number}[]} bars
 * @param {Measure} measure
 */
function plot(bars, measure) {
  const word = (/** @type {number} */ value) => (measure === "cost_usd" ? dollars(value) : String(Number(value.toPrecision(3))));
  const width = Math.min(innerWidth - 56, 1026);

  const floor = HEIGHT - 26;
  const most = Math.max(...bars.map((bar) => bar.value));
  const unit = 10 ** Math.floor(Math.log10(most / 4));
  const round = ([1, 2, 5].find((times) => 4 * times * unit >= most) ?? 10) * unit;
  const step = measure === "agent_calls" ? Math.max(1, round) : round;
  const left = 14 + 7.5 * word(4 * step).length;
  const heightOf = (/** @type {number} */ value) => (value / (4 * step)) * (floor - 10);
  const rules = [0, 1, 2, 3, 4].map((index) => {
    const y = floor - heightOf(index * step);
    return [svg("line", { x1: left, x2: width, y1: y, y2: y }), svg("text", { x: left - 8, y: y + 4, "text-anchor": "end" }, word(index * step))];
  });
  const room = (width - left) / bars.length;
  const columns = bars.map((bar, index) => {
    const x = left + index * room;
    const height = bar.value > 0 ? Math.max(2, heightOf(bar.value)) : 0;
    const isLabelled = (bars.length - index) % Math.ceil(64 / room) === Math.floor(32 / room);
    return [
      svg("rect", { x: x + room * 0.15, y: floor - height, width: room * 0.7, height, rx: 2 }, svg("title", {}, `${bar.label}: ${word(bar.value)}`)),
      isLabelled && svg("text", { x: x + room / 2, y: HEIGHT - 6, "text-anchor": "middle" }, bar.label),
    ];
  });
  const inWords = bars.filter((bar) => bar.value > 0).map((bar) => `${bar.label}: ${word(bar.value)}`);
  return svg("svg", { class: "plot", viewBox: `0 0 ${width} ${HEIGHT}`, role: "img", "aria-label": inWords.join(", ") }, rules, columns);
}

/**
 * @param {Spending} spending
 * @param {(() => void) | null} showAll With none, all are shown already.
 */
function table(spending, showAll) {
  /**
   * @param {import("./dom.js").Child} name
   * @param {Totals[]} all
   */
  const row = (name, all) => {
    const sum = (/** @type {keyof Totals} */ key) => all.reduce((total, usage) => total + (usage[key] ?? 0), 0);
    const cost = all.every((usage) => usage.cost_usd === null) ? "–" : dollars(sum("cost_usd"));
    return html("tr", {}, [name, sum("agent_calls"), (sum("input_tokens") + sum("output_tokens")).toLocaleString(), cost].map((cell) => html("td", {}, cell)));
  };
  const link = (/** @type {string} */ task) => (task ? html("a", { href: addressOf(task) }, task) : "Research, for no task");
  const rows = spending.tasks.slice(0, showAll ? LISTED_TASKS : undefined).map((usage) => row(link(usage.task), [usage]));
  const others = spending.tasks.slice(rows.length);
  if (others.length > 0) rows.push(row(html("button", { click: showAll }, `Show ${count(others.length, "other task")}`), others));
  rows.push(row(html("strong", {}, "Total"), spending.tasks));
  const head = html("tr", {}, ["Task", "Calls", "Tokens", "Cost"].map((name) => html("th", { scope: "col" }, name)));
  return html("table", { class: "numbers" }, html("thead", {}, head), html("tbody", {}, rows));
}
