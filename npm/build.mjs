// Lays out the npm packages of a release: node npm/build.mjs DIST
//
// DIST is GoReleaser's output. The packages go into DIST/npm: kontexted-mcp, which
// holds only a script, and under platforms/ one package with each native program.
import fs from "node:fs";
import path from "node:path";

const [dist] = process.argv.slice(2);
if (!dist) {
  console.error("usage: node npm/build.mjs DIST");
  process.exit(2);
}

const inCheckout = (file) => path.join(import.meta.dirname, "..", file);
const readJSON = (file) => JSON.parse(fs.readFileSync(path.join(dist, file), "utf8"));
const nodeName = (goName) => ({ windows: "win32", amd64: "x64" })[goName] ?? goName;
const { version } = readJSON("metadata.json");

function writePackage(folder, program, manifest) {
  const dir = path.join(dist, "npm", folder);
  const installed = path.join(dir, "bin", path.basename(program));
  fs.cpSync(program, installed);
  fs.chmodSync(installed, 0o755);
  fs.cpSync(inCheckout("LICENSE"), path.join(dir, "LICENSE"));
  const shared = {
    version,
    license: "MIT",
    repository: { type: "git", url: "git+https://github.com/kontexted/kontexted-mcp.git" },
  };
  fs.writeFileSync(path.join(dir, "package.json"), JSON.stringify({ ...manifest, ...shared }, null, 2) + "\n");
  return dir;
}

fs.rmSync(path.join(dist, "npm"), { recursive: true, force: true });

const optionalDependencies = {};
for (const binary of readJSON("artifacts.json").filter(({ type }) => type === "Binary")) {
  const [os, cpu] = [binary.goos, binary.goarch].map(nodeName);
  const name = `@kontexted/mcp-${os}-${cpu}`;
  writePackage(`platforms/${os}-${cpu}`, binary.path, {
    name,
    description: `The ${os}-${cpu} program of the package kontexted-mcp`,
    os: [os],
    cpu: [cpu],
    preferUnplugged: true, // Yarn would keep it in a zip file, where it cannot run
  });
  optionalDependencies[name] = version;
}

const wrapper = writePackage("kontexted-mcp", inCheckout("npm/kontexted-mcp.js"), {
  name: "kontexted-mcp",
  description: "Connects an AI assistant to its context over MCP",
  keywords: ["mcp", "kontexted", "notes", "proxy"],
  bin: { "kontexted-mcp": "bin/kontexted-mcp.js" },
  engines: { node: ">=18" },
  optionalDependencies,
});
fs.cpSync(inCheckout("README.md"), path.join(wrapper, "README.md"));
