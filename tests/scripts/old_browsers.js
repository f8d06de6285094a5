// Prints what the pages' scripts and style use, and a browser of package.json's list lacks. It takes their folder.
import { readFileSync, readdirSync } from "node:fs";
import { createRequire } from "node:module";
import { transformSync } from "esbuild";
import { Linter } from "eslint";
import compat from "eslint-plugin-compat";
import stylelint from "stylelint";

const mdn = createRequire(import.meta.url)("@mdn/browser-compat-data");
const folder = process.argv[2];
const { browserslist } = JSON.parse(readFileSync("package.json", "utf8"));
const engines = browserslist.map((each) => each.toLowerCase().replace(" >= ", "")).filter((each) => !each.startsWith("samsung"));
const settings = { browsers: browserslist, lintAllEsApis: true };

/** The two linters know neither an API's static methods nor the functions of CSS, so those are looked up here. */
function report(file, name, feature) {
  for (const [browser, version] of browserslist.map((each) => each.toLowerCase().split(" >= "))) {
    const support = feature?.__compat?.support[{ ios: "safari_ios", samsung: "samsunginternet_android" }[browser] ?? browser];
    const hasIt = [support].flat().some((each) => parseFloat(each?.version_added) <= version);
    if (support && !hasIt) console.log(`${file}: ${name} is not in ${browser} ${version}`);
  }
}

// The console is for operators, whose browsers are current.
for (const name of readdirSync(folder).filter((each) => each.endsWith(".js") && !["console.js", "typed.js"].includes(each))) {
  const code = readFileSync(`${folder}/${name}`, "utf8");
  const [asWritten, rewritten] = ["esnext", engines].map((target) => transformSync(code, { target, format: "esm" }).code);
  if (asWritten !== rewritten) console.log(`${name} has newer syntax`);
  for (const [call, owner, method] of code.matchAll(/\b([A-Z]\w+)\.(\w+)\(/g)) report(name, call, mdn.api[owner]?.[`${method}_static`]);
  const config = { plugins: { compat }, settings, rules: { "compat/compat": "error" } };
  for (const { message } of new Linter().verify(code, config)) console.log(`${name}: ${message}`);
}

const rule = { browserslist, allow: { features: [], flagged: false, partialImplementation: true, prefix: false } };
const config = { plugins: ["stylelint-browser-compat"], rules: { "plugin/browser-compat": [true, rule] } };
for (const file of readdirSync(folder).filter((each) => each.endsWith(".css") && each !== "admin.css")) {
  const code = readFileSync(`${folder}/${file}`, "utf8");
  for (const [call, name] of code.matchAll(/([a-z-]+)\(/g)) report(file, call, mdn.css.types[name] ?? mdn.css.types.color[name]);
  const { results } = await stylelint.lint({ code, config });
  for (const { text } of results[0].warnings) console.log(`${file}: ${text}`);
}
