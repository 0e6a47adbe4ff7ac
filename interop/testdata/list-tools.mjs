// Prints the tools of a stdio server, as the TypeScript SDK's client lists them.
// Usage: node list-tools.mjs NODE_MODULES COMMAND [ARGUMENT...]
import { createRequire } from "node:module";

const [modules, command, ...args] = process.argv.slice(2);
const require = createRequire(modules + "/");
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");

const client = new Client({ name: "interop", version: "1" });
await client.connect(new StdioClientTransport({ command, args, env: process.env }));
try {
  console.log(JSON.stringify(await client.listTools()));
} finally {
  await client.close();
}
