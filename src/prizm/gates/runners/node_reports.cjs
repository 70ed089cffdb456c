// Preloaded into every Node process of a check. It asks Jest and Vitest for a JSON report beside
// their usual ones, however deep in scripts they are started, and leaves other programs alone.
"use strict";
const fs = require("fs");
const path = require("path");

const ENTRY = /\/(jest)(?:-cli)?\/bin\/jest\.js$|\/(vitest)\/vitest\.mjs$/;

function forJest(args, report) {
  const taken = /^--(json|outputFile|listTests|showConfig|version|help|init|clearCache)\b/;
  return args.some((arg) => taken.test(arg)) ? [] : ["--json", `--outputFile=${report}`];
}

function forVitest(args, report) {
  const taken = /^(list|bench|init)$|^--(outputFile|version|help|merge-reports)\b|(^|=)json$/;
  if (args.some((arg) => taken.test(arg))) return [];
  const json = ["--reporter=json", `--outputFile.json=${report}`];
  if (mayConfigure(args, /outputFile/)) return [];
  if (args.some((arg) => arg.startsWith("--reporter"))) return json;
  // Reporters on the command line replace those in the configuration.
  return mayConfigure(args, /reporters/) ? [] : ["--reporter=default", ...json];
}

function mayConfigure(args, setting) {
  if (args.some((arg) => /^(-c|-r|--config|--root)\b/.test(arg))) return true;
  const sharedSettings = /from\s+["'](\.(?!\/vite\.config)|[^"']*[-/]vitest-config)/;
  for (let folder = process.cwd(); folder !== path.dirname(folder); folder = path.dirname(folder)) {
    const names = fs.readdirSync(folder);
    const configs = names.filter((name) => /^vite(st)?\.config\./.test(name));
    const texts = configs.map((name) => fs.readFileSync(path.join(folder, name), "utf8"));
    if (texts.length) return texts.some((text) => setting.test(text) || sharedSettings.test(text));
    if (names.includes(".git")) break;
  }
  return false;
}

try {
  const entry = ENTRY.exec(fs.realpathSync(process.argv[1]));
  // A runner that one of the project's tests starts is that test's business.
  if (entry && !process.env.PRIZM_RUNNER_STARTED) {
    process.env.PRIZM_RUNNER_STARTED = "1";
    const runner = entry[1] || entry[2];
    const report = path.join(__dirname, `${runner}.report.${Date.now()}-${process.pid}.json`);
    const args = process.argv.slice(2);
    const end = args.includes("--") ? args.indexOf("--") : args.length;
    process.argv.splice(2 + end, 0, ...(runner === "jest" ? forJest : forVitest)(args, report));
  }
} catch {
  // No script, or nothing readable: the process runs as it would have.
}
