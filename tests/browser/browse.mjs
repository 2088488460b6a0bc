// Opens files in headless Chromium, does what visits.mjs says on each, and prints what was seen as JSON.
// tests/e2e/test_html.py judges it. With ZEPROF_SCREENSHOTS set to a folder, each visit leaves a picture there.
//
//     node browse.mjs NODE_MODULES CHROMIUM VISIT=FILE...
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";
import * as visits from "./visits.mjs";

const [modules, executablePath, ...wanted] = process.argv.slice(2);
const { chromium } = createRequire(import.meta.url)(`${modules}/playwright-core`);

/** All visits share one tab, because starting another takes longer than most of them. */
async function visit(page, name, file) {
  await page.goto("about:blank");
  await page.setViewportSize({ width: 1280, height: 800 });
  await page.emulateMedia({ colorScheme: "light" });
  const url = pathToFileURL(file).href, errors = [], requests = [];
  const listeners = Object.entries({
    console: (message) => ["error", "warning"].includes(message.type()) && errors.push(message.text()),
    pageerror: (error) => errors.push(error.stack),
    dialog: (dialog) => errors.push(`dialog: ${dialog.message()}`) && dialog.dismiss(),
    request: (request) => request.url().startsWith(url) || requests.push(request.url()),
  });
  for (const [event, listener] of listeners) page.on(event, listener);
  try {
    const seen = await visits[name](page, url);
    if (process.env.ZEPROF_SCREENSHOTS) {
      await page.screenshot({ path: `${process.env.ZEPROF_SCREENSHOTS}/${name}.png`, fullPage: true });
    }
    return { ...seen, errors, requests };
  } catch (error) {
    throw new Error(`${name}: ${errors.join("\n")}`, { cause: error });
  } finally {
    for (const [event, listener] of listeners) page.off(event, listener);
  }
}

const browser = await chromium.launch({
  executablePath,
  chromiumSandbox: process.getuid() !== 0,
  args: ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-gpu"],
});
try {
  const page = await browser.newPage({ locale: "en-US" }), results = {};
  page.setDefaultTimeout(60_000);
  for (const [, name, file] of wanted.map((argument) => argument.match(/(\w+)=(.*)/s))) {
    results[name] = await visit(page, name, file);
  }
  console.log(JSON.stringify(results));
} finally {
  await browser.close();
}
