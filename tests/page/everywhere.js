// What must hold in every view.
import assert from "node:assert/strict";
import { test } from "node:test";
import { example, pageTest, press, section, sees, settled, visit } from "./harness.js";

const PHONE = { viewport: { width: 375, height: 740 }, isMobile: true, hasTouch: true };
const MARKUP = `<img src=x onerror="console.error(1)"><i id=planted>'\u202e&amp;`;

const viewsOf = (model, other, stage, run) => [
  "#/results",
  `#/results?under=${stage}&as=plot`,
  `#/compare?row=${run}`,
  "#/overview",
  "#/activity",
  "#/attempts",
  "#/lineage",
  `#/lineage/${model}`,
  `#/nodes/${model}`,
  `#/nodes/${stage}`,
  "#/search",
  "#/search?kind=checkpoint",
  "#/search?kind=any",
  `#/diff?from=${model}&to=${other}&show=all`,
  `#/try?from=${model}`,
];

async function assertFits(page, address) {
  await visit(page, address);
  assert.equal(await page.locator(".failure").count(), 0, address);
  assert.equal(
    await page.evaluate(() => document.documentElement.scrollWidth),
    page.viewportSize().width,
    address,
  );
}

pageTest(
  "each view fits a phone",
  async (page) => {
    const [{ run }] = (await example.get("results?under=wiki-large&state=done")).items;
    for (const address of viewsOf("wiki-large", "summarizer", "wiki-bpe32k", run))
      await assertFits(page, address);
  },
  PHONE,
);

for (const [device, options] of Object.entries({ laptop: {}, phone: PHONE }))
  pageTest(
    `markup and long text stay text, on a ${device}`,
    async (page) => {
      const text = MARKUP + "W".repeat(400);
      const config = (seed) => ({
        epochs: 5,
        marked: 1,
        [text]: text + seed,
        ["__proto__"]: { constructor: seed },
        "a/b~c.d": [text],
        "": 0,
        output_dir: text,
      });
      const other = await example.register(device + text, config(1));
      const run = await example.register(device + text, config(2), {
        claim: { holder: text, ttl: 600 },
      });
      const uris = [
        `javascript://x/%0aconsole.error(1)//${device}`,
        `/runs/${device}/${MARKUP}`,
        `https://files.example/${device}/"><i>`,
      ];
      for (const [i, uri] of uris.entries())
        await example.record(run, i + 1, {
          uri,
          claim: run.next.claim.id,
          metrics: { [text.slice(0, 200)]: i, constructor: 1 },
        });
      await example.call("POST", "nodes", {
        kind: "constructor",
        config: config(3),
        parents: { toString: run.ids.model },
      });
      await example.call("PATCH", `nodes/${run.ids.model}`, { note: text });
      await example.call("POST", `nodes/${other.ids.model}/invalidate`, { reason: text });

      // Among all models, other tests' fields would take the columns.
      const views = viewsOf(run.ids.model, other.ids.model, run.ids.corpus, run.ids.run);
      for (const address of [
        ...views.map((view) => (view === "#/search" ? `${view}?where=marked=1` : view)),
        `#/nodes/${other.ids.model}`,
      ]) {
        await assertFits(page, address);
        assert.equal(await page.locator("main img, #planted").count(), 0, address);
        assert.match(await page.locator("main").innerText(), /<img src=x/, address);
        assert.doesNotMatch(await page.locator("main").innerText(), /\u202e/, address);
      }
      await visit(page, `#/nodes/${run.ids.model}`);
      await sees(section(page, "Checkpoints"), "javascript://");
      const links = await page
        .locator("main a")
        .evaluateAll((all) => all.map((anchor) => anchor.getAttribute("href")));
      assert.deepEqual(new Set(links.filter((href) => !href.startsWith("#/"))), new Set([uris[2]]));
    },
    options,
  );

pageTest(
  "the theme follows the system until it is switched",
  async (page) => {
    const isDark = () =>
      page.evaluate(() => getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] < 128);
    assert.equal(await isDark(), true);
    await press(page, "button", "Switch between light and dark");
    await page.reload();
    await settled(page);
    assert.equal(await isDark(), false);
  },
  { colorScheme: "dark" },
);

pageTest(
  "a view shows that it is loading, that it failed, and that there is no such thing",
  async (page) => {
    const request = new Promise((resolve) =>
      page.route("**/v1/nodes/wiki-large", resolve, { times: 1 }),
    );
    await page.goto(`${example.url}/#/nodes/wiki-large`);
    await page.getByRole("status", { name: "Loading" }).waitFor();
    await (await request).fulfill({ status: 500 });
    await sees(page.getByRole("alert"), "The answer was HTTP 500");
    await press(page, "button", "Try again");
    await section(page, "Timeline").waitFor();

    for (const address of ["#/nodes/no-such-name", "#/nodes/%E0", "#/constructor"]) {
      await visit(page, address);
      await sees(page.getByRole("alert"), "Not found");
    }
  },
  { refusals: /500|404/ },
);

test("a file that the browser holds is not sent again", async () => {
  const etag = (await fetch(`${example.url}/web/main.js`, { method: "HEAD" })).headers.get("ETag");
  const status = async (name) =>
    (await fetch(`${example.url}/web/${name}`, { headers: { "If-None-Match": etag } })).status;
  assert.deepEqual([await status("main.js"), await status("lib/api.js")], [304, 200]);
});
