// What a change looks like: the pictures of its tests, before and after, and its application itself.

import { attachmentUrl, pathOf, post } from "./api.js";
import { card, html, messageOf, sentence } from "./dom.js";

/** @param {import("./api.js").Picture} picture */
export function pictures({ name, before, after }) {
  /** @type {(when: string, file: string | null) => HTMLElement} */
  const side = (when, file) => {
    const label = `${when}: ${name}`;
    const content = file?.endsWith(".txt") ? "Open the text" : file && html("img", { src: attachmentUrl(file), alt: label });
    const link = file ? html("a", { href: attachmentUrl(file), target: "_blank" }, content) : html("p", { class: "dim small" }, "The test did not get so far on the old code.");
    return html("figure", {}, html("figcaption", { class: "dim small" }, label, when === "After" && before === after && " (the same)"), link);
  };
  return html("div", { class: "pair" }, side("Before", before), side("After", after));
}

/**
 * @param {string} task
 * @param {() => void} draw
 * @returns {(detail: import("./api.js").Detail) => import("./dom.js").Child}
 */
export function previewButtons(task, draw) {
  let isBusy = false;
  let problem = "";
  return (detail) => {
    const send = (/** @type {string} */ action) => async () => {
      [isBusy, problem] = [true, ""];
      draw();
      await post(`${pathOf(task)}/${action}`, {}).catch((error) => void (problem = messageOf(error)));
      isBusy = false;
      // The server says whether it runs. It sends no news of that, since no task has changed.
      dispatchEvent(new Event("outdated"));
    };
    const url = detail.preview_url;
    const start = html("button", { "data-key": "preview", disabled: isBusy, click: send("preview") }, isBusy ? "Wait…" : url ? "Start it again" : "Start the app");
    const running = url && !isBusy && [html("button", { "data-key": "end-preview", click: send("end-preview") }, "Stop"), html("a", { href: url, target: "_blank" }, url)];
    return detail.has_preview && card("Try it yourself", html("div", { class: "buttons" }, start, running), problem && html("p", { class: "callout bad lines", role: "alert" }, sentence(problem)));
  };
}
