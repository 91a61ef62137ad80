// Written by `ctxkit setup opencode --hooks`, which replaces this file. It passes OpenCode's events to `ctxkit hook`.
import { execFile } from "node:child_process";

const COMMAND = [];
const EDITS = ["edit", "write", "multiedit", "apply_patch"];

export const ctxkit = async ({ client, directory }) => {
  const parents = new Map();
  const begun = new Set();

  // Resolves to the text to add, which is empty on any failure.
  const hook = (name, session, details) =>
    new Promise((resolve) => {
      const child = execFile(COMMAND[0], COMMAND.slice(1), { timeout: 15000, windowsHide: true }, (_, output) => {
        try {
          resolve(JSON.parse(output).hookSpecificOutput.additionalContext);
        } catch {
          resolve("");
        }
      });
      const who = parents.has(session) ? { session_id: parents.get(session), agent_id: session } : { session_id: session };
      child.stdin.on("error", () => {});
      child.stdin.end(JSON.stringify({ hook_event_name: name, cwd: directory, ...who, ...details }));
    }).catch(() => "");

  return {
    event: async ({ event: { type, properties } }) => {
      if (type === "session.created" && properties.info.parentID) parents.set(properties.info.id, properties.info.parentID);
    },
    "chat.message": async ({ sessionID }, { message, parts }) => {
      const prompt = parts.filter((part) => part.type === "text" && !part.synthetic).map((part) => part.text).join("\n");
      const opening = parents.has(sessionID) ? "SubagentStart" : "SessionStart";
      if (!begun.size) await client.mcp.status().catch(() => {}); // It starts the servers, which answer the hooks.
      const first = begun.has(sessionID) ? "" : await hook(opening, sessionID);
      begun.add(sessionID);
      const text = [first, await hook("UserPromptSubmit", sessionID, { prompt })].filter(Boolean).join("\n");
      const id = `${parts.at(-1)?.id ?? "prt_"}c`; // Parts are ordered by their ids.
      if (text) parts.push({ id, sessionID, messageID: message.id, type: "text", synthetic: true, text });
    },
    "experimental.session.compacting": async ({ sessionID }) => {
      await hook("PostCompact", sessionID);
    },
    "tool.execute.after": async ({ tool, sessionID, args }, result) => {
      if (tool === "task") await hook("SubagentStop", result?.metadata?.sessionId ?? sessionID);
      const text = EDITS.includes(tool) && (await hook("PostToolUse", sessionID, { tool_input: args }));
      if (text) result.output += `\n\n${text}`;
    },
  };
};
