// Opens reports in headless Chromium, uses them as a reader would, and leaves screenshots.
// Usage: node .ci/scripts/report.cjs OVERBRIM FOLDER, with playwright-core on NODE_PATH and chromium on PATH.

const assert = require("node:assert/strict");
const { execFileSync, spawnSync } = require("node:child_process");
const { readFileSync, statSync, writeFileSync } = require("node:fs");
const { dirname, resolve } = require("node:path");
const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");

/** @typedef {import("playwright-core").Page} Page */

const [overbrim, folder] = process.argv.slice(2);
const WIDE = { width: 1400, height: 900 };
const MARKUP = `</script><script>document.title = "ran"</script><img src=x onerror=alert(1)><!--`;
const TRIMMER = `python3 ${resolve(__dirname, "../../sim/adapters/minimal.py")}`;
const LARGE_RESULT = `tools = [{ name = "bash", result = { kind = "log", tokens = 9000 } }]`;
/** An agent that keeps its whole history. */
const AGENT = `
  const [messages, tools] = [[], [{ type: "function", function: { name: "noop", parameters: {} } }]];
  for await (const line of (await import("node:readline")).createInterface(process.stdin)) {
    messages.push({ role: "user", content: JSON.parse(line) });
    const [url, headers] = [process.argv[2] + "/chat/completions", { "content-type": "application/json" }];
    const reply = await fetch(url, { method: "POST", headers, body: JSON.stringify({ model: "m", messages, tools }) });
    if (reply.ok) messages.push((await reply.json()).choices[0].message);
    console.log('{"event": "done"}');
  }`;

/**
 * Makes a report, opens it, and gives its size in bytes.
 * @param {Page} page
 * @param {string} name
 * @param {string[]} command
 */
async function openReport(page, name, ...command) {
  const file = resolve(folder, `${name}.html`);
  const made = spawnSync(overbrim, [...command, "--html", file], { encoding: "utf8" });
  assert.ok(made.status === 0 || made.status === 1, made.stdout + made.stderr);
  await page.goto(pathToFileURL(file).href);
  return statSync(file).size;
}

/**
 * @param {string} name
 * @param {string} content
 */
function written(name, content) {
  const file = resolve(folder, name);
  writeFileSync(file, content);
  return file;
}

/**
 * @param {string} name
 * @param {string} step
 */
function scenario(name, step) {
  return written(`${name}.toml`, `hosts = ["proxy"]\n[provider]\nwindow = 32768\n[[step]]\n${step}\n`);
}

/** The preset of `AGENT`. */
function hoarder() {
  const command = JSON.stringify(["node", written("agent.mjs", AGENT), "{{base_url}}"]);
  return written("hoarder.toml", `version = 1\ncommand = ${command}\nsession = { send = "{{prompt}}", idle = [{ event = "done" }] }`);
}

/** @param {Page} page */
function firstRequest(page) {
  return page.locator(".request").first().innerText();
}

/**
 * Opens the last message whose line holds `words`, and gives what is then shown.
 * @param {Page} page
 * @param {string} words
 */
async function openMessage(page, words) {
  const line = page.locator(".messages summary", { hasText: words }).last();
  await line.click();
  const shown = line.locator("..").locator("figure");
  await shown.first().waitFor();
  return shown;
}

/**
 * @param {Page} page
 * @param {string} name
 */
function photograph(page, name) {
  return page.screenshot({ path: resolve(folder, `${name}.png`), fullPage: true });
}

/** @param {Page} page */
async function aDiffShowsBothSidesWhereTheyPartAndTheTotals(page) {
  await openReport(page, "diff", "diff", "legacy", "default", "outage");
  assert.match(await page.locator("h2").innerText(), /decompress-burst/);
  const [before, after] = await page.locator(".request").allInnerTexts();
  assert.match(before, /legacy, turn 167[^]*400 overflow[^]*summarised in turns 33 to/);
  assert.match(after, /default, turn 167[^]*cut in turn 167/);
  await page.locator(".picture").screenshot({ path: resolve(folder, "decompress-burst.png") });
  await page.emulateMedia({ colorScheme: "dark" });
  await photograph(page, "diff");
  await page.emulateMedia({ colorScheme: "light" });

  assert.match(await page.locator("main .trade").innerText(), /Better[^]*turns answered 167 → 168/);
  assert.match(await page.locator("main .movements").innerText(), /167\/168 → 168\/168 ↑ better[^]*cost/);
  const [, turn, request] = (await page.locator(".parting-note").innerText()).match(/turn (\d+), request (\d+)/) ?? [];
  await page.getByRole("button", { name: "Show where they part" }).click();
  assert.match(await firstRequest(page), new RegExp(`^legacy, turn ${turn} request ${request}:`));
  assert.equal(await page.locator(".chart .mark.parting").count(), 2);

  await page.keyboard.press("Home");
  assert.match(await firstRequest(page), /^legacy, turn 1 /);
  await page.keyboard.press("n");
  assert.match(await firstRequest(page), /^legacy, turn 33 [^]*tier-1 summary/);
  await page.locator(".items button").nth(1).focus();
  await page.keyboard.press("ArrowDown");
  assert.match(await page.locator("h2").innerText(), /dense-spike/);
}

/** @param {Page} page */
async function aCutIsShownBesideItsOriginal(page) {
  // The longest histories have the shortest excerpts.
  await openReport(page, "cut", "run", scenario("cut", `repeat = 400\n[[step]]\n${LARGE_RESULT}`));
  const figures = await openMessage(page, "cut in turn 401");
  const [original, sent] = await figures.allInnerTexts();
  assert.match(original, /^The original, 9\.0k\stokens/);
  assert.match(sent, /^As sent, [\d.k]+\stokens\n[^]{300,}\[acp: tool-result truncated[^]{300,}/);
  assert.equal(sent.split("\n")[1], original.split("\n")[1]);
  const [left, right] = [await figures.first().boundingBox(), await figures.last().boundingBox()];
  assert.ok(left && right && left.y === right.y && left.x + left.width <= right.x);
  assert.doesNotMatch(original, /not on this page/);
  assert.ok((await figures.first().locator("del").innerText()).length > 5000);
  assert.match(await firstRequest(page), /subject's estimates[^]*provider's counts/);
  await photograph(page, "cut");
}

/** @param {Page} page */
async function textThatIsLeftOutSaysHowToGetIt(page) {
  await openReport(page, "gap", "run", scenario("gap", `user = { kind = "prose", tokens = 3000 }`));
  assert.match(await (await openMessage(page, "#1 user")).innerText(), /characters not on this page: run again with --dump/);
}

/** @param {Page} page */
async function aDiffListsWhichRunsGotWorse(page) {
  const tight = written("tight.toml", "cap = 300");
  await openReport(page, "worse", "diff", "default", tight, scenario("worse", LARGE_RESULT));
  await page.locator(".items button", { hasText: /worse$/ }).waitFor();
}

/** @param {Page} page */
async function theAddressKeepsTheRequest(page) {
  await openReport(page, "address", "run", "cap");
  await page.locator(".items button").nth(2).click();
  await page.locator(".chart").click({ position: { x: 50, y: 200 } });
  await page.keyboard.press("ArrowRight");
  const [address, shown] = [page.url(), await page.locator("h2, .request").allInnerTexts()];
  await page.goto("about:blank");
  await page.goto(address);
  assert.deepEqual(await page.locator("h2, .request").allInnerTexts(), shown);
  await page.goto(address.replace(/turn=.*/, "turn=1&request=1"));
  await page.locator(".request", { hasText: /^Turn 1 request 1:/ }).waitFor();
  await page.goto(address.replace(/scenario=[^&]*/, "scenario=absent"));
  await page.locator("main", { hasText: /no run.*absent/i }).waitFor();
}

/** @param {Page} page */
async function aLostFactLeadsToTheRequestThatLostIt(page) {
  await openReport(page, "recall", "recall", "--subject", TRIMMER, "--window", "4096", "--rounds", "3");
  assert.equal(await page.locator(".recall .plot .label").count(), 5);
  await page.locator(".recall summary").click();
  const link = page.locator(".recall li a").last();
  const [, turn, request] = (await link.innerText()).match(/turn (\d+), request (\d+)/) ?? [];
  await link.click();
  const shown = page.locator(".request", { hasText: new RegExp(`^Turn ${turn} request ${request}:`) });
  await shown.waitFor();
  assert.ok(((await shown.boundingBox())?.y ?? Infinity) < WIDE.height);
  await photograph(page, "recall");
}

/** @param {Page} page */
async function aFindingHasItsScenarioAndItsCommand(page) {
  const out = resolve(folder, "findings");
  await openReport(page, "explore", "explore", "--policy", "legacy", "--cases", "6", "--out", out);
  const [command, toml] = await page.locator(".finding pre").allTextContents();
  const [, file] = command.match(/^overbrim run (\S+) --policy legacy$/) ?? [];
  assert.equal(toml, readFileSync(file, "utf8"));
  await page.getByRole("button", { name: "Copy" }).first().click();
  await page.getByRole("button", { name: "Copied" }).waitFor();
  assert.equal(await page.evaluate("navigator.clipboard.readText()"), command);
  await photograph(page, "explore");
}

/**
 * Copies the first finding's command, runs it in a shell, and expects that finding again.
 * @param {Page} page
 */
async function runCopiedCommand(page) {
  const invariant = await page.locator(".violation-note").first().innerText().then((note) => note.match(/[a-z]+(-[a-z]+)+|floor/)?.[0]);
  await page.getByRole("button", { name: "Copy" }).first().click();
  await page.getByRole("button", { name: "Copied" }).waitFor();
  const command = String(await page.evaluate("navigator.clipboard.readText()"));
  const env = { ...process.env, PATH: `${dirname(overbrim)}:${process.env.PATH}` };
  const ran = spawnSync("sh", ["-c", command], { encoding: "utf8", env });
  assert.equal(ran.status, 1, command + ran.stdout + ran.stderr);
  assert.ok(invariant && ran.stdout.includes(invariant), `${invariant} is not in ${ran.stdout}`);
}

/** @param {Page} page */
async function aSubjectsFindingIsReproducedByItsCommand(page) {
  const out = resolve(folder, "the subject's findings");
  await openReport(page, "explore-subject", "explore", "--subject", TRIMMER, "--cases", "10", "--out", out, "--no-database");
  await runCopiedCommand(page);
}

/** @param {Page} page */
async function anAgentsFindingIsReproducedByItsCommand(page) {
  const out = resolve(folder, "the agent's findings");
  await openReport(page, "explore-agent", "explore", "--agent", hoarder(), "--cases", "2", "--out", out, "--no-database");
  await runCopiedCommand(page);
}

/** @param {Page} page */
async function aViolationLeadsToTheRequestThatBrokeTheRule(page) {
  // The third of the turn's six requests is the first without the prompt.
  const step = `tools = [{ name = "bash", result = { kind = "prose", tokens = 13000 }, count = 5 }]\nsequential = true`;
  await openReport(page, "violation", "run", scenario("violation", step), "--subject", TRIMMER, "--waive", "floor");
  await page.locator(".chart").press("End");
  const note = page.locator(".violation-note", { hasText: "last-user-intact" });
  assert.match(await note.innerText(), /Why it matters: \S[^]*What mends it: \S/);
  await note.getByRole("button").click();
  assert.match(await firstRequest(page), /^Turn 1 request 3:[^]*breaks last-user-intact[^]*#1 user\s+gone/);
  assert.match(await page.locator("main").innerText(), /Subject my-trimmer\n+Waived: floor/);
  await photograph(page, "violation");
  await page.keyboard.press("ArrowLeft");
  assert.doesNotMatch(await firstRequest(page), /last-user-intact|gone/);
}

/** @param {Page} page */
async function thePolicyIsNamed(page) {
  const policy = written("mine.toml", `base = "legacy"\nkeep_chars = 100`);
  await openReport(page, "named", "run", scenario("named", ""), "--policy", policy);
  assert.match(await page.locator(".runner").innerText(), /^Subject overbrim, policy \S+mine.toml \(legacy with keep_chars=100\)/);
  assert.match(await page.locator("main").innerText(), /Inconclusive: the run never came near/);
}

/** @param {Page} page */
async function truncationAndHandoffHaveTheirOwnMarks(page) {
  for (const [name, mark] of [["heal/silent-truncation", "truncated"], ["handoff/without-deep-cut", "handoff"]]) {
    await openReport(page, mark, "run", name);
    await page.getByRole("button", { name: "Whole run" }).click();
    assert.ok((await page.locator(`.chart .mark.${mark}`).count()) > 0, mark);
    assert.equal(await page.locator(".chart :is(.mark.rejected, .refused)").count(), 0);
    assert.match(await page.locator(".legend").last().innerText(), new RegExp(mark));
    await photograph(page, mark);
  }
  await page.locator(".chart").press("Home");
  await page.getByRole("button", { name: /^Next handoff/ }).click();
  assert.match(await firstRequest(page), /handoff of/);
}

/** @param {Page} page */
async function imagesAndSchemasAreShownWithUnits(page) {
  const step = `images = [{ width = 800, height = 600 }]\n[host]\nschemas = "[grep, ls]"`;
  await openReport(page, "images", "run", scenario("images", step));
  assert.match(await (await openMessage(page, "1 image")).innerText(), /800×600 pixels, [\d,]+ bytes/);
  assert.match(await (await openMessage(page, "tool schemas")).innerText(), /\[grep, ls\]/);
  assert.match(await page.locator(".legend").first().innerText(), /tool schemas[^]*images/);
  for (const line of await page.locator(".messages summary").allInnerTexts()) assert.match(line, /\d\stokens$/);
  await photograph(page, "images");
}

/** @param {Page} page */
async function anEditedHistoryIsToldApartFromALoss(page) {
  const steps = `repeat = 3\n[[step]]\nrewind = 1\n[[step]]\nedit = { turn = 1, user = "Anew." }`;
  await openReport(page, "edited", "run", scenario("edited", steps));
  assert.match(await firstRequest(page), /#1 user\s+edited away[^]*#5 user\s+undone[^]*#1 user\s+Anew\./);
  assert.equal(await page.locator(".chart .mark.changed").count(), 2);
  assert.equal(await page.locator(".chart .mark.cut").count(), 0);
}

/** @param {Page} page */
async function aNarrowWindowStaysReadable(page) {
  const clipped = `[...document.querySelectorAll("h3, dt, .changed, .messages summary > :is(:first-child, :last-child)")]
    .filter((it) => it.checkVisibility() && it.textContent && (it.clientWidth < 20 || it.scrollWidth > it.clientWidth))`;
  const broken = `[...document.querySelectorAll("dd span, .word")].filter((it) => it.getClientRects().length > 1)`;
  for (const name of ["diff", "sweep"]) {
    await page.goto(pathToFileURL(resolve(folder, `${name}.html`)).href);
    for (const width of [1150, 800, 380]) {
      await page.setViewportSize({ width, height: 900 });
      await photograph(page, `${name}-${width}`);
      assert.deepEqual(await page.evaluate(`[...${clipped}, ...${broken}].map((it) => it.textContent)`), []);
      assert.equal(await page.evaluate("document.documentElement.scrollWidth"), width);
    }
  }
  await page.setViewportSize(WIDE);
}

/** @param {Page} page */
async function manyRunsCanBeFiltered(page) {
  await openReport(page, "many", "run", "cap", "paste", "--policy", "legacy");
  const shown = page.locator(".items button:visible");
  const all = await shown.allInnerTexts();
  await page.getByLabel("Verdict").selectOption("fail");
  await page.getByLabel("Filter the runs").fill("Recovery PASTE proxy");
  const wanted = all.filter((entry) => /^paste[^]*proxy[^]*bounded-recovery[^]*fail$/.test(entry));
  assert.ok(wanted.length > 0);
  assert.deepEqual(await shown.allInnerTexts(), wanted);
  assert.equal(await page.getByRole("status").innerText(), `${wanted.length} of ${all.length} shown`);
}

/** @param {Page} page */
async function aSweepPlotsLossAgainstCost(page) {
  const steps = `${LARGE_RESULT}\nrepeat = 2`;
  await openReport(page, "sweep", "sweep", scenario("swept", steps), "--set", "cap=1,2048,16384", "--set", "handoff=true,false");
  const points = page.locator(".plot").first().locator(".point");
  assert.equal(await points.count(), 6);
  assert.equal(await page.locator(".plot").first().locator(".unbeaten").count(), await page.getByRole("cell", { name: "★" }).count());
  const [cheap, dear] = [await points.first().boundingBox(), await points.last().boundingBox()];
  assert.ok(cheap && dear && cheap.x < dear.x && cheap.y < dear.y);
  await points.last().hover();
  assert.match(await page.locator("tr.pointed").innerText(), /6\s+16384\s+false/);

  const own = written("own.toml", "provider.window = 32768\npolicy.trigger = 0.9\n[[step]]");
  await openReport(page, "origin", "sweep", own, "--set", "trigger=0.85,0.95");
  const told = (await page.locator("main").textContent()) ?? "";
  assert.match(told, /overbrim sweep \S+own.toml --set[^]*--set trigger leaves alone 1 scenario[^]*What was played \(1\)own/);
  assert.match(await page.locator("tr", { hasText: "the present policy" }).innerText(), /2\s+0\.95/);
}

/** @param {Page} page */
async function anAgentAndARecordingHavePages(page) {
  await openReport(page, "agent", "agent", hoarder(), "agent/paste", "--window", "8000");
  assert.match(await page.locator("main").innerText(), /stuck[^]*Subject hoarder\n[^]*breaks bounded-recovery/);
  assert.match(await firstRequest(page), /400 overflow[^]*tool schemas[^]*#1 user/);
  assert.match(await page.locator(".windows").innerText(), /the subject was told 8,000/);
  await photograph(page, "agent");

  const turn = [{ role: "user", content: "Recorded words. ".repeat(700) }, { role: "assistant", content: "Noted." }];
  await openReport(page, "replay", "replay", written("chat.json", JSON.stringify(Array(4).fill(turn).flat())), "--window", "8192");
  assert.match(await (await openMessage(page, "cut in turn")).last().innerText(), /^As sent[^]*Recorded words/);
  await photograph(page, "replay");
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
  assert.ok(bytes < 2.7e6, `2,000 turns take ${bytes} bytes`);
  await page.getByRole("button", { name: "Whole run" }).click();
  await page.locator(".chart").press("End");
  assert.match(await firstRequest(page), /^Turn 2000 /);
  const elements = await page.locator("*").count();
  assert.ok(elements < 3000, `2,000 turns take ${elements} elements`);
  await photograph(page, "long");
}

/** The narrow window opens the pages of the first two. */
const TESTS = [
  aDiffShowsBothSidesWhereTheyPartAndTheTotals,
  aSweepPlotsLossAgainstCost,
  aNarrowWindowStaysReadable,
  aCutIsShownBesideItsOriginal,
  textThatIsLeftOutSaysHowToGetIt,
  aDiffListsWhichRunsGotWorse,
  theAddressKeepsTheRequest,
  aLostFactLeadsToTheRequestThatLostIt,
  aFindingHasItsScenarioAndItsCommand,
  aSubjectsFindingIsReproducedByItsCommand,
  anAgentsFindingIsReproducedByItsCommand,
  aViolationLeadsToTheRequestThatBrokeTheRule,
  thePolicyIsNamed,
  truncationAndHandoffHaveTheirOwnMarks,
  imagesAndSchemasAreShownWithUnits,
  anEditedHistoryIsToldApartFromALoss,
  manyRunsCanBeFiltered,
  anAgentAndARecordingHavePages,
  markupStaysText,
  aLongRunStaysSmall,
];

async function check() {
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic", "--disable-lcd-text"] });
  try {
    const page = await browser.newPage({ viewport: WIDE, offline: true, permissions: ["clipboard-read", "clipboard-write"] });
    /** @type {string[]} */
    const faults = [];
    page.on("console", (message) => faults.push(message.text()));
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("request", (request) => request.isNavigationRequest() || faults.push(`fetched ${request.url()}`));
    for (const test of TESTS) {
      await test(page).finally(() => assert.deepEqual(faults, []));
      console.log(`ok ${test.name}`);
    }
  } finally {
    await browser.close();
  }
}

void check();
