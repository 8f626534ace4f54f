// Updates that the user did not ask for: they take nothing away, and they outlast an outage.
import assert from "node:assert/strict";
import {
  browsersTest,
  example,
  freshService,
  pageTest,
  press,
  section,
  sees,
  visit,
} from "./harness.js";

const OUTAGE = { signedIn: false, refusals: /ERR_CONNECTION|ERR_EMPTY_RESPONSE|503/ };
const lampSays = (page, text) => page.locator(".lamp", { hasText: text }).waitFor();
const feedOf = (page) => section(page, "Recent activity");
let changes = 0;

/** Makes a change that the overview mentions, and returns the words by which it does. */
async function change() {
  const name = `newcomer-${changes++}`;
  await example.token(name, "reader");
  return name;
}

browsersTest("an update waits for selected text, a tip and a click", async (page) => {
  await example.register(`live ${changes}`, { epochs: 1 });
  await visit(page, "#/overview");

  await feedOf(page).locator("b").first().selectText();
  const selected = () => page.evaluate(() => getSelection().toString());
  const text = await selected();
  assert.ok(text);
  const name = await change();
  await lampSays(page, "Paused");
  assert.equal(await selected(), text);
  await page.evaluate(() => getSelection().removeAllRanges());
  await sees(feedOf(page), name);
  await lampSays(page, "Live");

  await section(page, "Epochs saved").locator(".drawing").hover();
  await sees(feedOf(page), await change());
  await lampSays(page, "Paused");
  assert.equal(await page.locator(".tip:visible").count(), 1);
  await page.getByRole("heading", { name: "Overview" }).hover();
  await lampSays(page, "Live");

  const target = feedOf(page).locator("a.name").first();
  const address = await target.getAttribute("href");
  await target.hover();
  await page.mouse.down();
  await change();
  await lampSays(page, "Paused");
  await page.mouse.up();
  await page.waitForFunction((hash) => location.hash === hash, address);
});

pageTest(
  "the lamp notices a frozen service, and a view opened during a restart recovers",
  async (page, t) => {
    const service = await freshService(t, ["--database", example.database]);
    await visit(page, service.link());
    await visit(page, "#/overview");
    await lampSays(page, "Live");
    await service.frozen(() => lampSays(page, "Reconnecting"));
    await lampSays(page, "Live");

    await service.pause();
    await visit(page, "#/nodes/wiki-large");
    await sees(page.getByRole("alert"), "The service cannot be reached");
    await service.listen();
    await section(page, "Timeline").waitFor();
    assert.equal(await page.title(), "wiki-large · expid");
  },
  OUTAGE,
);

pageTest(
  "the page outlasts an outage of the database, signed in and with its draft",
  async (page, t) => {
    const owner = await freshService(t);
    const service = await freshService(t, ["--database", owner.database]);
    const { ids } = await service.register("outage", { epochs: 4, lr: 0.5 });
    const overview = await page.context().newPage();
    await visit(overview, service.link());
    await visit(overview, "#/overview");
    await sees(feedOf(overview), "lr=0.5");
    await visit(page, `${service.url}/#/try?from=${ids.model}`);
    await page.getByRole("textbox", { name: "Model" }).fill("epochs: 4\nlr: 0.25");

    await owner.pause(); // It stops its PostgreSQL.
    await lampSays(overview, "Reconnecting");
    await sees(feedOf(overview), "lr=0.5");
    await page.getByRole("button", { name: "Identify" }).click();
    await sees(page.getByRole("alert"), /database/i);

    await owner.listen();
    await sees(page.locator(".near"), "0.25");
    await owner.register("outage", { epochs: 4, lr: 0.125 });
    await sees(feedOf(overview), "lr=0.125");
    await lampSays(overview, "Live");
  },
  OUTAGE,
);

pageTest(
  "the first steps stay until each is taken, or they are hidden",
  async (page, t) => {
    const service = await freshService(t);
    const steps = section(page, "First steps");
    await visit(page, service.link());
    await sees(steps, "Nothing is registered yet");
    const run = await service.register("steps", { epochs: 10 });
    await sees(steps, "1 of 3 are done");
    await sees(steps, "expid checkpoint");

    await visit(page, "#/");
    await service.record(run, 10);
    await sees(steps, "2 of 3 are done");
    await press(page, "button", "Hide these steps");
    await visit(page, "#/overview");
    assert.equal(await steps.count(), 0);

    await page.evaluate(() => localStorage.removeItem("expid welcomed /"));
    await visit(page, "#/");
    await steps.waitFor();
    await page.mouse.move(0, 0);
    await service.register("steps", { epochs: 20 });
    await sees(steps, "3 of 3 are done");
    await visit(page, "#/overview");
    assert.equal(await steps.count(), 0);
  },
  { signedIn: false },
);
