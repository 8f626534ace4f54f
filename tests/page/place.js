// What Back, and a view that is drawn again, must not lose.
import assert from "node:assert/strict";
import {
  back,
  browsersTest,
  example,
  pageTest,
  press,
  section,
  sees,
  texts,
  visit,
} from "./harness.js";

const editor = (page, name) => page.getByRole("textbox", { name });
const profile = (page) => page.getByLabel("Profile");

browsersTest("Back returns to a variation's edits, and to its answer", async (page) => {
  await visit(page, "#/try?from=wiki-large");
  const text = (await editor(page, "Model").inputValue()).replace("0.0003", "0.0004");
  await editor(page, "Model").fill(text);
  await press(page, "button", "Identify");
  await press(page, "link", "wiki-large");
  await back(page);
  assert.equal(await editor(page, "Model").inputValue(), text);

  const [verdict, field] = await Promise.all(
    [".verdict", ".near tr.changed"].map((part) => page.locator(part).first().boundingBox()),
  );
  assert.ok(field.y - verdict.y - verdict.height < 160, "the difference follows the verdict");

  await press(page, "button", "Start over");
  assert.match(await editor(page, "Model").inputValue(), /0\.0003/);
});

pageTest("a draft keeps its profile, and takes no parent from a variation", async (page) => {
  await visit(page, "#/try");
  await profile(page).selectOption("transformers");
  await editor(page, "Model").fill("mine: 1");
  await visit(page, "#/try?from=summarizer");
  assert.match(await page.getByRole("main").getByRole("textbox").first().inputValue(), /"init"/);
  await press(page, "link", "Try a config");
  const controls = [profile(page), editor(page, "Model"), editor(page, "Other parents")];
  assert.deepEqual(await Promise.all(controls.map((control) => control.inputValue())), [
    "transformers",
    "mine: 1",
    "",
  ]);
});

browsersTest("Back returns to the graph as it was unfolded, moved and chosen", async (page) => {
  const picture = async () => [
    await texts(page, ".box b"),
    await texts(page, ".box.chosen b"),
    await page.locator(".plane").evaluate((plane) => plane.style.transform),
  ];
  await visit(page, "#/lineage/wikipedia");
  const first = await picture();
  await press(page, "button", "Zoom out");
  await page.getByLabel("What is made from wiki-large").press("Enter");
  await page.locator(".box.group .face").first().press("Enter");
  await press(page, "button", "Show more");
  await page.getByTitle("wiki-large", { exact: true }).press("Enter");
  const left = await picture();
  left.forEach((aspect, i) => assert.notDeepEqual(aspect, first[i]));
  await press(page, "link", "Open");
  await back(page);
  assert.deepEqual(await picture(), left);
});

pageTest("Back returns to the ticked rows, past the first page too", async (page) => {
  await example.call("POST", "sweeps", {
    base: { corpus: { content_id: "ticked" }, model: { epochs: 1 } },
    overrides: Array.from({ length: 130 }, (_, ticket) => ({ model: { ticket } })),
  });
  await example.awaitIndex();
  for (const view of ["search", "results"]) {
    await visit(page, `#/${view}?where=ticket>=0`);
    await page.getByRole("button", { name: "Load more" }).click();
    const boxes = page.getByLabel("Pick for comparison");
    for (const row of [3, 120]) await boxes.nth(row).check();
    const top = await page.evaluate(() => scrollY);
    assert.ok(top > 0);
    await visit(page, await page.getByRole("link", { name: /^Compare/ }).getAttribute("href"));
    await back(page);
    const ticked = await boxes.evaluateAll((all) =>
      all.flatMap((box, row) => (box.checked ? row : [])),
    );
    assert.deepEqual(ticked, [3, 120], view);
    assert.equal(await page.evaluate(() => scrollY), top, view);
    await page.getByRole("link", { name: /^Compare/ }).waitFor();
  }
});

pageTest("pinning leaves the table unfolded, and the row where it was", async (page) => {
  const run = await example.register("unfolded", { epochs: 30 });
  const metrics = Object.fromEntries([..."abcdefghijkl"].map((name) => [name.repeat(9), 0.12345]));
  for (let epoch = 1; epoch <= 30; epoch++) await example.record(run, epoch, { metrics });
  await visit(page, `#/nodes/${run.ids.model}`);
  await press(page, "button", "Show 20 more");
  const pin = section(page, "Checkpoints").getByRole("button", { name: /^Pin/ }).nth(25);
  await pin.scrollIntoViewIfNeeded();
  const before = await pin.boundingBox();
  await pin.click();
  await sees(section(page, "History"), "pinned");
  assert.equal(await pin.getAttribute("aria-pressed"), "true");
  assert.deepEqual(await pin.boundingBox(), before);
});

pageTest("no label is wrapped or cut inside a number", async (page) => {
  const numbers = ["1.5e-7", "0.000125", "-1234567"];
  const register = (width) =>
    example.register("wrapped", {
      max_steps: 2_000_000,
      ...Object.fromEntries(
        numbers.map((number, i) => [`${"w".repeat(width)}${"abc"[i]}`, Number(number)]),
      ),
    });
  const runs = await Promise.all([16, 18, 20].map(register));
  const { id } = await example.record(runs[0], null, { step: 1_250_000 });
  const tuned = await example.register("wrapped", { epochs: 1 }, { parents: { init: id } });

  const broken = () =>
    page.locator("h1, .box b, .name").evaluateAll((labels) =>
      labels.flatMap((label) => {
        const walker = document.createTreeWalker(label, NodeFilter.SHOW_TEXT);
        const found = [];
        while (walker.nextNode())
          for (const { index, 0: number } of walker.currentNode.data.matchAll(
            /(?<=^|[= ])-?\d[\d.,]*(e-\d+)?(?= |$)/g,
          )) {
            const range = new Range();
            range.setStart(walker.currentNode, index);
            range.setEnd(walker.currentNode, index + number.length);
            if (range.getClientRects().length > 1) found.push(number);
          }
        return found;
      }),
    );
  await visit(page, `#/lineage/${runs[0].ids.corpus}`);
  await sees(page.locator(".box"), "1.5e-7");
  assert.deepEqual(await broken(), []);
  await visit(page, `#/lineage/${tuned.ids.model}`);
  await sees(page.locator(".edges"), /^1,250,000$/);

  await visit(page, `#/nodes/${runs[0].ids.model}`);
  for (let width = 320; width < 480; width += 20) {
    await page.setViewportSize({ width, height: 700 });
    assert.deepEqual(await broken(), [], `at ${width}`);
  }
  const clipped = await page.evaluate(async () => {
    const { clip } = await import("./web/lib/format.js");
    return ["size=1.5e-7", "step 1,250,000", "a=1 name", "sha:1234567abc"].map((t) => clip(t, 7));
  });
  assert.deepEqual(clipped, ["size=…", "step …", "a=1 na…", "sha:12…"]);
});
