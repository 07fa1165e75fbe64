// Comments on lines that have not been sent. They outlast a reload of the page.

/** @type {Map<string, import("./api.js").Comment[]>} */
const drafts = new Map(JSON.parse(sessionStorage.getItem("comments") ?? "[]"));

/** @param {string} task */
export function commentsOn(task) {
  return drafts.get(task) ?? [];
}

/**
 * @param {string} task
 * @param {import("./api.js").Comment[]} comments
 */
export function saveComments(task, comments) {
  drafts.set(task, comments);
  sessionStorage.setItem("comments", JSON.stringify([...drafts]));
}
