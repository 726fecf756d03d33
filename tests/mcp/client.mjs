// The official MCP client, worked from another program: node client.mjs SERVER [ARGUMENT...]
// Each line of stdin is an Order, and each line of stdout its outcome. The end of stdin closes the client.
import { createInterface } from "node:readline";

import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

/**
 * @typedef {object} Order
 * @property {"tools" | "call" | "prompt"} kind
 * @property {string} name
 * @property {Record<string, any>} arguments
 * @property {boolean} [cancelOnProgress]
 * @property {boolean} [sdkTimeout] Leave the request's timeout at the SDK's default.
 */

const TIMEOUT_MS = 300_000;

const [command, ...args] = process.argv.slice(2);
const env = /** @type {Record<string, string>} */ (process.env);
const client = new Client({ name: "retap-tests", version: "1" });
await client.connect(new StdioClientTransport({ command, args, env }), { timeout: TIMEOUT_MS });
// From here on the client checks each structured result against its tool's schema.
const { tools } = await client.listTools();

/**
 * @param {Order} order
 * @param {object[]} progress
 */
function obey({ kind, name, arguments: parameters, cancelOnProgress, sdkTimeout }, progress) {
  if (kind === "tools") return tools;
  if (kind === "prompt") return client.getPrompt({ name, arguments: parameters });
  const cancellation = new AbortController();
  const onprogress = (/** @type {object} */ notice) => {
    progress.push(notice);
    if (cancelOnProgress) cancellation.abort();
  };
  const options = { onprogress, signal: cancellation.signal, timeout: sdkTimeout ? undefined : TIMEOUT_MS };
  return client.callTool({ name, arguments: parameters }, options);
}

for await (const line of createInterface({ input: process.stdin })) {
  /** @type {object[]} */
  const progress = [];
  const started = performance.now();
  const outcome = await Promise.resolve(obey(JSON.parse(line), progress)).then(
    (result) => ({ result }),
    (error) => ({ error: String(error) }),
  );
  console.log(JSON.stringify({ ...outcome, progress, ms: performance.now() - started }));
}
await client.close();
