// OpenCode appends the checkout's nested rules to a file that it reads. Those may be the branch's, so this removes them.
export const BaseRules = async () => ({
  /** @type {(call: { tool: string }, result: { output: string, metadata: { loaded?: string[] } }) => Promise<void>} */
  "tool.execute.after": async (call, result) => {
    if (call.tool === "read" && result.metadata.loaded?.length) {
      // Each line of the file itself starts with its number, so it cannot contain this text.
      result.output = result.output.split("\n\n<system-reminder>\n")[0];
    }
  },
});
