// The buttons that steer a task, and their dialogs. The server says which are on offer, and judges each request.

import { pathOf, post } from "./api.js";
import { html, messageOf, patch, sentence, toast, withCode } from "./dom.js";
import { allKept, commentCount, commentsOn, keptField } from "./drafts.js";
import { addressOf, count } from "./words.js";

/** @typedef {import("./api.js").Detail} Detail */

/**
 * Asks before `send` is called. If that fails, the dialog says why and keeps what was typed.
 * @param {string} title
 * @param {string} verb
 * @param {import("./dom.js").Child} content
 * @param {() => Promise<{message: string}>} send
 */
export function ask(title, verb, content, send) {
  const problem = html("p", { class: "callout bad lines", role: "alert", hidden: true });
  const confirm = html("button", { class: "primary", type: "submit" }, verb);
  const cancel = html("button", { type: "button", click: () => dialog.close() }, "Cancel");
  const form = html("form", {}, html("h2", {}, title), content, problem, html("div", { class: "buttons" }, cancel, confirm));
  /** @type {HTMLDialogElement} */
  const dialog = html("dialog", { "aria-label": title, close: () => dialog.remove() }, form);
  form.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && !confirm.disabled) form.requestSubmit();
  });
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    // Once it is sent, closing the dialog would not take it back.
    confirm.disabled = cancel.disabled = true;
    try {
      // A draft that arrived late would outlive its sending.
      await allKept();
      toast((await send()).message, true);
      dialog.close();
    } catch (error) {
      problem.textContent = messageOf(error);
      problem.hidden = false;
      confirm.disabled = cancel.disabled = false;
    }
  });
  document.body.append(dialog);
  dialog.showModal();
}

export function createTask() {
  const requirement = keptField(null, "create", { rows: 5, required: true, placeholder: "Reject empty names: POST /users answers 400." });
  const quick = html("input", { type: "checkbox", checked: true });
  const content = [
    html("label", {}, "What should change? The first line is the title.", requirement),
    html("label", {}, quick, " Quick: no separate review by an agent. The gates are the same."),
  ];
  ask("New task", "Create and run", content, async () => {
    const answer = await post("tasks", { requirement: requirement.value, quick: quick.checked });
    location.hash = addressOf(answer.task, "runs");
    return answer;
  });
}

/**
 * Sends a request that needs no question first, and says how that went.
 * @param {string} task
 * @param {string} action
 * @param {object} [body]
 */
export function request(task, action, body = {}) {
  return post(`${pathOf(task)}/${action}`, body).then(
    (answer) => toast(answer.message, true),
    (error) => toast(messageOf(error), false),
  );
}

/**
 * @param {string} title
 * @param {import("./dom.js").Child[]} items
 */
function listed(title, items) {
  return items.length > 0 && html("div", {}, html("h3", {}, title), html("ul", { class: "tests small lines" }, items.map((item) => html("li", {}, item))));
}

/**
 * @param {string} task
 * @param {() => Detail} latest
 * @param {import("./api.js").Shown | null} shown What is on the screen. Nothing else can be approved or landed.
 */
export function actionButtons(task, latest, shown) {
  const send = (/** @type {string} */ action, body = {}) => post(`${pathOf(task)}/${action}`, body);
  const atOnce = (/** @type {string} */ action) => () => request(task, action);
  const review = () => (location.hash = addressOf(task));
  const name = `“${latest().row.title || task}”`;
  const { reason } = latest().row;
  const isDisputed = reason === "Disputed";

  function approve() {
    if (!shown) return review();
    const { status } = latest();
    const tree = html("p", { class: "dim" }, "This accepts tree ", html("code", {}, shown.tree.slice(0, 10)), ", which is the one on this page, and no other.");
    const effect = isDisputed ? html("p", { class: "dim" }, "The agent may change the test, and you will be shown its edit.") : shown.tree && tree;
    const title = isDisputed ? "The test is wrong in" : status.is_split_proposed ? "Approve the parts of" : "Approve";
    const parts = status.is_split_proposed ? status.parts.map((part) => [html("strong", {}, part.slug), `\n${part.requirement}`]) : [];
    const tested = status.criteria.filter((row) => reason === "Approval" && row.tests.length > 0).map((row) => [`${row.text}\n`, html("code", {}, row.tests.join(", "))]);
    const content = [html("p", { class: "lines" }, sentence(status.message)), listed("The parts", parts), listed("The criteria and their tests", tested), unproven("You accept all of this"), effect];
    ask(`${title} ${name}?`, "Approve", content, () => send("approve", shown));
  }

  /** @param {string} title */
  function unproven(title) {
    return listed(title, latest().unproven.map((entry) => withCode(entry.text)));
  }

  async function revise() {
    const comments = await commentsOn(task);
    const message = keptField(task, "revise", { rows: 4, required: comments.length === 0 });
    const content = [
      listed("Your comments", comments.map(({ place, text }) => [html("code", {}, `${place.path}:${place.line}`), place.is_outdated && " (outdated)", ` ${text}`])),
      html("label", {}, comments.length > 0 ? "Anything else?" : "What should be different?", message),
    ];
    ask(`Ask for a change to ${name}`, reason === "Suspended" ? "Keep for the agent" : "Send to the agent", content, async () => {
      const placed = comments.map(({ place: { path, side, line, code, is_outdated }, text }) => ({ path, side, line, code, is_outdated, text }));
      const answer = await send("revise", { message: message.value, comments: placed, drafts: ["revise", ...comments.map((comment) => comment.name)] });
      await commentsOn(task);
      location.hash = addressOf(task, "runs");
      return answer;
    });
  }

  function retry() {
    const { question, message } = latest().status;
    const asked = latest().shown;
    const hint = keptField(task, "retry", { rows: 3, required: Boolean(question) });
    const [title, verb, label] = question ? ["Answer the agent of", "Answer", "Your answer"] : ["Try again with", "Retry", "A hint for the agent, if you have one"];
    const about = question || isDisputed ? html("p", { class: "words lines" }, sentence(question ?? message)) : html("p", { class: "dim" }, "The task gets a fresh count of rounds.");
    ask(`${title} ${name}`, verb, [about, html("label", {}, label, hint)], () => send("retry", { hint: hint.value, shown: asked }));
  }

  function land() {
    if (!shown) return review();
    const words = `The change on this page is tested together with ${latest().status.base} as that is now, and merged only if the gates pass.`;
    const { repair } = latest();
    const repaired = repair ? [html("p", {}, "An agent had to repair it on its way there:"), patch(repair.diff)] : [];
    const verb = repair ? "Land with this repair" : "Land";
    ask(`Land ${name}?`, verb, [html("p", {}, words), unproven("This is not proven"), ...repaired], () => send("land", { tree: shown.tree, repair: repair?.digest }));
  }

  function discard() {
    const restart = html("input", { type: "checkbox" });
    const content = [
      html("p", {}, "Its run stops, its pull request is closed and its worktree goes. The work stays recoverable in git."),
      html("label", {}, restart, " Then begin again from the base"),
    ];
    ask(`Discard ${name}?`, "Discard", content, () => send("discard", { restart: restart.checked }));
  }

  const comments = commentCount(task);
  /** @type {Record<string, [string, () => unknown]>} */
  const buttons = {
    approve: [!shown ? "Review to approve" : isDisputed ? "The test is wrong" : "Approve", approve],
    land: [shown ? "Land" : "Review to land", land],
    retry: [isDisputed ? "The test stands" : latest().status.question ? "Answer" : "Retry", retry],
    run: ["Run", atOnce("run")],
    withdraw: ["Withdraw", atOnce("withdraw")],
    resume: ["Resume", atOnce("resume")],
    revise: [comments ? `Revise with ${count(comments, "comment")}` : "Revise", () => revise().catch((error) => toast(messageOf(error), false))],
    suspend: ["Suspend", atOnce("suspend")],
    restart: ["Begin again", () => ask(`Begin ${name} again?`, "Begin again", html("p", {}, "It starts from the base as that is now."), () => send("discard", { restart: true }))],
    discard: ["Discard", discard],
  };
  const offered = latest().actions.map((action, index) => {
    const [label, click] = buttons[action];
    const leads = index === 0 && !["revise", "suspend", "withdraw"].includes(action);
    const look = action === "discard" ? "danger" : leads && "primary";
    return html("button", { class: look, "data-key": action, click }, label);
  });
  return html("div", { class: "buttons" }, offered);
}
