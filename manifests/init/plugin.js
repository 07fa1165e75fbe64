// Brings Trellis's context into OpenCode and Kilo. The `trellis` binary decides everything; this only carries messages.
import { execFile } from "node:child_process";
import process from "node:process";

/**
 * @typedef {{ id: string, sessionID: string, messageID: string, type: string, text?: string, synthetic?: boolean }} Part
 * @typedef {{ message: { id: string, agent: string }, parts: Part[] }} Turn
 * @typedef {{ additionalContext?: string, updatedInput?: { prompt: string } }} Answer
 * @typedef {{
 *   session: { get(request: { path: { id: string } }): Promise<{ data?: { parentID?: string } }> },
 *   tui: { showToast(request: { body: { message: string, variant: string } }): Promise<unknown> },
 * }} Client
 */

const host = import.meta.url.includes("/.kilo/") ? "kilo" : "opencode";
const OWNER = Symbol.for("trellis.plugin");

/** @param {{ client: Client, directory: string }} context */
async function server({ client, directory }) {
  // Kilo can load OpenCode's plugins as well as its own, and only one copy may speak.
  const owners = /** @type {Map<string, string>} */ (Reflect.get(globalThis, OWNER) ?? new Map());
  Reflect.set(globalThis, OWNER, owners);
  if ((owners.get(directory) ?? import.meta.url) !== import.meta.url) return {};
  owners.set(directory, import.meta.url);

  /** The context of each compacted session, until its next message carries it. @type {Map<string, string>} */
  const compacted = new Map();

  /**
   * Never rejects: a fault is shown, and the turn goes on.
   * @param {string} event
   * @param {object} payload
   * @returns {Promise<Answer>}
   */
  async function hook(event, payload) {
    try {
      /** @type {string} */
      const output = await new Promise((resolve, reject) => {
        const options = { cwd: directory, timeout: 60_000, maxBuffer: 32 << 20 };
        const child = execFile("trellis", ["hook", event, "--host", host], options, (error, stdout) =>
          error ? reject(error) : resolve(stdout),
        );
        child.stdin?.on("error", () => {}).end(JSON.stringify({ cwd: directory, ...payload }));
      });
      const answer = JSON.parse(output || "{}");
      if (answer.systemMessage) throw new Error(answer.systemMessage);
      return answer.hookSpecificOutput ?? {};
    } catch (error) {
      const message = `trellis hook ${event}: ${error instanceof Error ? error.message : error}`;
      client.tui.showToast({ body: { message, variant: "warning" } }).catch(() => {});
      return {};
    }
  }

  /**
   * The conversation that a session belongs to: itself, unless it is a subagent's.
   * @param {string} id
   * @returns {Promise<string>}
   */
  async function rootOf(id) {
    const parent = await client.session.get({ path: { id } }).then((session) => session.data?.parentID, () => undefined);
    return parent ? rootOf(parent) : id;
  }

  return {
    /** @type {(input: { sessionID: string }, turn: Turn) => Promise<void>} */
    "chat.message": async ({ sessionID }, { message, parts }) => {
      const session_id = await rootOf(sessionID);
      const typed = parts.find((part) => part.type === "text");
      if (session_id !== sessionID) {
        // Done here rather than in the parent's tool call, which would be sent again with each of its requests.
        const tool_input = { subagent_type: message.agent, prompt: typed?.text ?? "" };
        const { updatedInput } = await hook("pre-tool", { session_id, tool_input });
        if (typed && updatedInput) typed.text = updatedInput.prompt;
        return;
      }
      const [opening, breadcrumb] = await Promise.all([
        hook("session-start", { session_id }),
        hook("user-prompt", { session_id, prompt: typed?.text ?? "" }),
      ]);
      const added = [compacted.get(sessionID) ?? opening.additionalContext, breadcrumb.additionalContext];
      compacted.delete(sessionID);
      const text = added.filter(Boolean).join("\n");
      if (text) {
        const id = `${parts.at(-1)?.id ?? `prt_${message.id}`}trellis`;
        parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true });
      }
    },

    /** @type {(input: { sessionID?: string }, output: { env: Record<string, string> }) => Promise<void>} */
    "shell.env": async ({ sessionID }, { env }) => {
      if (sessionID && !process.env.TRELLIS_CONTEXT_ID) env.TRELLIS_CONTEXT_ID ??= `${host}_${await rootOf(sessionID)}`;
    },

    /** @type {(input: { sessionID: string }) => Promise<void>} */
    "experimental.session.compacting": async ({ sessionID }) => {
      if ((await rootOf(sessionID)) !== sessionID) return;
      const { additionalContext } = await hook("session-start", { session_id: sessionID, source: "compact" });
      if (additionalContext) compacted.set(sessionID, additionalContext);
    },

    /**
     * The turn that goes on by itself after a compaction has no message to carry the context.
     * @type {(input: { sessionID?: string }, output: { system: string[] }) => Promise<void>}
     */
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      const context = compacted.get(sessionID ?? "");
      if (context) system.push(context);
    },
  };
}

export default { id: "trellis", server };
