// What has been typed and not sent. The server keeps it, so every tab has it, and a restart loses nothing.

import { get, pathOf, post } from "./api.js";
import { html, messageOf, toast } from "./dom.js";

/** @typedef {{base: string, tree: string, path: string, side: "old" | "new", line: number, code: string, is_outdated?: boolean}} Place */
/** @typedef {{name: string, text: string, place?: Place | null}} Draft */
/** @typedef {Draft & {place: Place}} Comment */

/** @type {Map<string | null, Set<string>>} The names of each task's comments. */
const commented = new Map();
/** @type {Map<string, object>} The latest version of each draft that the server has yet to be sent. */
const unsent = new Map();
let sending = Promise.resolve();

/** Ends once the server has all that has been typed. */
export function allKept() {
  return sending;
}

/**
 * @param {string | null} task
 * @param {Draft} draft With no text, it is removed.
 */
export function keep(task, draft) {
  const key = `${task} ${draft.name}`;
  if (draft.place) commented.get(task)?.[draft.text.trim() ? "add" : "delete"](draft.name);
  unsent.set(key, { task, ...draft });
  sending = sending.then(async () => {
    const latest = unsent.get(key);
    unsent.delete(key);
    if (latest) await post("drafts", latest).catch((error) => toast(`What you typed is not kept: ${messageOf(error)}`, false));
  });
}

/**
 * @param {string | null} task
 * @param {Record<string, string>} trees
 * @returns {Promise<Draft[]>}
 */
async function draftsOf(task, trees = {}) {
  await sending;
  return (await get(task ? `${pathOf(task)}/drafts` : "drafts", trees)).drafts;
}

/**
 * Each comment, at the line that it has in `trees`, or else in the latest change.
 * @param {string} task
 * @param {Record<string, string>} [trees]
 */
export async function commentsOn(task, trees) {
  const comments = /** @type {Comment[]} */ ((await draftsOf(task, trees)).filter((draft) => draft.place));
  commented.set(task, new Set(comments.map((comment) => comment.name)));
  return comments;
}

/** @param {string} task */
export function commentCount(task) {
  return commented.get(task)?.size ?? 0;
}

/**
 * A field of a dialog, which has what was last typed into it.
 * @param {string | null} task
 * @param {string} name
 * @param {import("./dom.js").Attributes} attributes
 */
export function keptField(task, name, attributes) {
  /** @type {HTMLTextAreaElement} */
  const field = html("textarea", { ...attributes, input: () => keep(task, { name, text: field.value }) });
  draftsOf(task).then(
    (drafts) => (field.value ||= drafts.find((draft) => draft.name === name)?.text ?? ""),
    () => {},
  );
  return field;
}
