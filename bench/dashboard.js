// Times each view of the dashboard in Chromium, against the registry at EXPID_URL, which bench/fill
// has filled. It needs `npm ci` and EXPID_TOKEN, and finds the browser at CHROMIUM.
import { chromium } from "playwright-core";

const { EXPID_URL, EXPID_TOKEN, CHROMIUM = "/usr/bin/chromium" } = process.env;
const ROUNDS = 5;

async function call(method, path) {
  const response = await fetch(`${EXPID_URL}/v1/${path}`, {
    method,
    headers: { Authorization: `Bearer ${EXPID_TOKEN}` },
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** In the page: goes to `address`, if any, and gives the milliseconds until all is loaded and drawn. */
async function settle(address) {
  const began = address ? performance.now() : 0;
  const frame = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  if (address)
    await new Promise((done) => {
      addEventListener("hashchange", done, { once: true });
      location.hash = address;
    });
  while (document.querySelector("[aria-busy=true]")) await frame();
  await frame();
  const failure = document.querySelector(".failure");
  if (failure) throw new Error(failure.textContent);
  return performance.now() - began;
}

const [model, other] = (await call("GET", "nodes?kind=model&order=newest&limit=2")).items;
const rows = (await call("GET", "results?sort=metrics.val_loss&limit=5")).items;
const views = {
  results: "#/",
  "results by a field": "#/results?sort=training.lr",
  "results by a metric": "#/results?sort=metrics.val_loss",
  "results of one corpus": `#/results?under=${model.parents.encoded}`,
  "results by range": "#/results?where=lr<1e-5",
  "five runs compared": `#/compare?${rows.map(({ run }) => `row=${run}`).join("&")}`,
  overview: "#/overview",
  activity: "#/activity",
  "activity of one author": "#/activity?author=admin&action=node.created",
  attempts: "#/attempts",
  "failed attempts": "#/attempts?state=failed",
  "expired attempts": "#/attempts?state=expired",
  equivalences: "#/equivalences",
  "lineage of all": "#/lineage",
  "lineage of a model": `#/lineage/${model.id}`,
  model: `#/nodes/${model.id}`,
  run: `#/nodes/${rows[0].run}`,
  "its encoded node": `#/nodes/${model.parents.encoded}`,
  search: "#/search",
  "search by equality": "#/search?where=training.optimizer=adam",
  "search by range": "#/search?where=training.lr<1e-5",
  "search of runs": "#/search?kind=run",
  diff: `#/diff?from=${model.id}&to=${other.id}`,
  "try a config": `#/try?from=${model.id}`,
};

const browser = await chromium.launch({ executablePath: CHROMIUM });
const page = await browser.newPage();
await page.goto(`${EXPID_URL}/#ticket=${(await call("POST", "tickets")).ticket}`);
await page.evaluate(settle);

const median = (times) => Math.round(times.sort((a, b) => a - b)[times.length >> 1]);
const medians = {};
for (const [name, address] of Object.entries(views)) {
  const [followed, loaded] = [[], []];
  for (let round = 0; round < ROUNDS; round++) {
    await page.evaluate(settle, "#/diff");
    followed.push(await page.evaluate(settle, address));
    await page.reload();
    loaded.push(await page.evaluate(settle));
  }
  medians[name] = { "by a link (ms)": median(followed), "with the page (ms)": median(loaded) };
}
console.table(medians);
await browser.close();
