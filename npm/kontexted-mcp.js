#!/usr/bin/env node
// Runs the native program, which npm has installed as this package's optional
// dependency for the platform.
"use strict";

const { spawn } = require("node:child_process");
const { constants } = require("node:os");
const { optionalDependencies, version } = require("../package.json");

const windows = process.platform === "win32";

function fail(problem, advice) {
  console.error(`kontexted-mcp: ${problem}\n${advice}`);
  process.exit(1);
}

function findProgram() {
  const platform = `${process.platform}-${process.arch}`;
  const name = `@kontexted/mcp-${platform}`;
  if (!(name in optionalDependencies)) {
    fail(
      `there is no build for ${platform}`,
      `Build it with Go: go install github.com/kontexted/kontexted-mcp/cmd/kontexted-mcp@v${version}`,
    );
  }
  try {
    return require.resolve(`${name}/bin/kontexted-mcp${windows ? ".exe" : ""}`);
  } catch {
    fail(
      `the package ${name}, which holds the program, is not installed`,
      "Optional dependencies were left out, or node_modules comes from another system.\n" +
        "Install kontexted-mcp again with --include=optional.",
    );
  }
}

// The handlers come first, or an early signal would end this process and leave the program running.
const signals = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"];
for (const signal of signals) {
  // A Windows console tells the program itself, and kill would not let it finish a write.
  process.on(signal, () => windows || child.kill(signal));
}

const child = spawn(findProgram(), process.argv.slice(2), { stdio: "inherit" });

child.on("error", (error) => fail(`cannot start the program: ${error.message}`, "Install kontexted-mcp again."));

child.on("exit", (code, signal) => {
  if (signal) {
    process.removeAllListeners(signal);
    process.kill(process.pid, signal);
  }
  process.exit(code ?? 128 + constants.signals[signal]); // as a shell reports a signal that Node ignores
});
