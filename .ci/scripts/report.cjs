// Opens reports in headless Chromium, uses them as a reader would, and leaves screenshots.
// Usage: node .ci/scripts/report.cjs OVERBRIM FOLDER, with playwright-core on NODE_PATH and chromium on PATH.

const assert = require("node:assert/strict");
const { execFileSync, spawnSync } = require("node:child_process");
const { statSync, writeFileSync } = require("node:fs");
const { resolve } = require("node:path");
const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");

/** @typedef {import("playwright-core").Page} Page */

const [overbrim, folder] = process.argv.slice(2);
const MARKUP = `</script><script>document.title = "ran"</script><img src=x onerror=alert(1)><!--`;

/**
 * Makes a report, opens it, and gives its size in bytes.
 * @param {Page} page
 * @param {string} name
 * @param {string[]} command
 */
async function openReport(page, name, ...command) {
  const file = resolve(folder, `${name}.html`);
  const made = spawnSync(overbrim, [...command, "--html", file], { encoding: "utf8" });
  assert.equal(made.status, 0, made.stdout + made.stderr);
  await page.goto(pathToFileURL(file).href);
  return statSync(file).size;
}

/**
 * @param {string} name
 * @param {string} step
 */
function scenario(name, step) {
  const file = resolve(folder, `${name}.toml`);
  writeFileSync(file, `hosts = ["proxy"]\n[provider]\nwindow = 32768\n[[step]]\n${step}\n`);
  return file;
}

/** @param {Page} page */
function firstRequest(page) {
  return page.locator(".request").first().innerText().then((text) => text.slice(0, 300));
}

/** @param {Page} page */
async function diffShowsBothPolicies(page) {
  await openReport(page, "diff", "diff", "legacy", "default", "outage");
  assert.match(await page.locator("h2").innerText(), /decompress-burst/);
  const [before, after] = await page.locator(".request").allInnerTexts();
  assert.match(before, /legacy, turn 167[^]*400 overflow[^]*summarised in turns 33 to/);
  assert.match(after, /default, turn 167[^]*cut in turn 167/);
  assert.equal(await page.locator(".chart .mark.violation").count(), 1);
  await page.locator(".picture").screenshot({ path: resolve(folder, "decompress-burst.png") });
  await page.screenshot({ path: resolve(folder, "light.png"), fullPage: true });

  await page.locator(".request").last().locator("summary", { hasText: "cut in turn 167" }).last().click();
  await page.locator("pre", { hasText: "[acp: tool-result truncated" }).waitFor();
  await page.emulateMedia({ colorScheme: "dark" });
  await page.screenshot({ path: resolve(folder, "dark.png") });
  await page.emulateMedia({ colorScheme: "light" });

  await page.locator(".chart").first().click({ position: { x: 50, y: 200 } });
  assert.match(await firstRequest(page), /^legacy, turn 15\d /);
  await page.keyboard.press("Home");
  assert.match(await firstRequest(page), /^legacy, turn 1 /);
  await page.keyboard.press("n");
  assert.match(await firstRequest(page), /^legacy, turn 33 [^]*tier-1 summary/);
  await page.locator(".items button").nth(1).focus();
  await page.keyboard.press("ArrowDown");
  assert.match(await page.locator("h2").innerText(), /dense-spike/);
}

/** @param {Page} page */
async function markupStaysText(page) {
  await openReport(page, "markup", "run", scenario("<b>markup", `user = '${MARKUP}'`));
  await page.locator(".messages summary").first().click();
  assert.equal(await page.locator("pre").innerText(), MARKUP);
  assert.match(await page.locator("h2").innerText(), /^<b>markup/);
  assert.equal(await page.title(), "Overbrim: Runs");
  assert.equal(await page.locator("script, img").count(), 2);
}

/** @param {Page} page */
async function aLongRunStaysSmall(page) {
  const step = `user = { kind = "prose", tokens = 120 }\nreply = { kind = "prose", tokens = 80 }\nrepeat = 2000`;
  const bytes = await openReport(page, "long", "run", scenario("long", step));
  assert.ok(bytes < 2.5e6, `2,000 turns take ${bytes} bytes`);
  await page.getByRole("button", { name: "Whole run" }).click();
  await page.locator(".chart").press("End");
  assert.match(await firstRequest(page), /^Turn 2000 /);
  const elements = await page.locator("*").count();
  assert.ok(elements < 3000, `2,000 turns take ${elements} elements`);
  await page.screenshot({ path: resolve(folder, "long.png") });
}

async function check() {
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic", "--disable-lcd-text"] });
  try {
    const page = await browser.newPage({ viewport: { width: 1400, height: 900 }, offline: true });
    /** @type {string[]} */
    const faults = [];
    page.on("console", (message) => faults.push(message.text()));
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("request", (request) => request.isNavigationRequest() || faults.push(`fetched ${request.url()}`));
    for (const test of [diffShowsBothPolicies, markupStaysText, aLongRunStaysSmall]) {
      await test(page).finally(() => assert.deepEqual(faults, []));
      console.log(`ok ${test.name}`);
    }
  } finally {
    await browser.close();
  }
}

void check();
