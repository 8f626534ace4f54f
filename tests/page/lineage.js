import assert from "node:assert/strict";
import { example, freshService, pageTest, press, sees, settled, texts, visit } from "./harness.js";

const box = (page, label) => page.locator(".box", { has: page.getByTitle(label, { exact: true }) });

pageTest(
  "the graph leads from a corpus through fine-tunes, with no box on another",
  async (page) => {
    await visit(page, "#/lineage/wikipedia");
    const chain = [
      "wikipedia",
      "dedupe",
      "wiki-bpe32k",
      "wiki-large",
      "summarizer",
      "benchmark=news",
    ];
    const lefts = await Promise.all(
      chain.map(async (label) => (await box(page, label).boundingBox()).x),
    );
    assert.ok(
      lefts.every((left, i) => i === 0 || left > lefts[i - 1]),
      String(lefts),
    );
    await sees(page.locator(".edges"), "epoch 30");
    assert.deepEqual((await texts(page, ".box.invalid b")).sort(), [
      "layers=12",
      "layers=8",
      "vocab_size=8000",
    ]);

    const places = await page
      .locator(".box")
      .evaluateAll((all) => all.map((each) => [each.offsetLeft, each.offsetTop]));
    for (const a of places)
      assert.equal(places.filter((b) => a[0] === b[0] && Math.abs(a[1] - b[1]) < 56).length, 1);

    await press(page, "button", "What is made from wiki-large");
    assert.equal(await box(page, "summarizer").count(), 0);
    await box(page, "wiki-large").locator(".face").press("Enter");
    await sees(page.getByLabel("Details"), "architecture.layers");
    await press(page, "link", "Open");
    assert.equal(await page.title(), "wiki-large · expid");
  },
);

pageTest("the graph of a checkpoint shows all that its model was made from", async (page) => {
  await visit(page, "#/lineage/summarizer%40prod");
  assert.deepEqual(await texts(page, ".box.focus b"), ["summarizer"]);
  for (const label of ["wikipedia", "wiki-large", "instructions"]) await box(page, label).waitFor();
});

pageTest("the graph pans and zooms by mouse and keyboard", async (page) => {
  await visit(page, "#/lineage");
  const place = () => box(page, "wikipedia").boundingBox();
  const first = await place();
  const frame = await page.locator(".viewport").boundingBox();
  await page.mouse.move(frame.x + 10, frame.y + 10);
  await page.mouse.down();
  await page.mouse.move(frame.x + 110, frame.y + 60);
  await page.mouse.up();
  const dragged = await place();
  assert.deepEqual([dragged.x - first.x, dragged.y - first.y].map(Math.round), [100, 50]);

  await page.keyboard.press("ArrowRight");
  assert.equal(Math.round(dragged.x - (await place()).x), 80);
  await page.keyboard.press("+");
  assert.equal(((await place()).width / first.width).toFixed(2), "1.25");
  await press(page, "button", "Zoom out");
  assert.equal(((await place()).width / first.width).toFixed(2), "1.00");
});

pageTest(
  "10,000 children are one group, which opens in the search",
  async (page, t) => {
    const service = await freshService(t);
    const overrides = Array.from({ length: 10_000 }, (_, i) => ({
      model: { layers: i % 4, seed: Math.floor(i / 4) },
    }));
    const { items } = await service.call("POST", "sweeps", {
      base: { corpus: { content_id: "wide" }, model: { epochs: 1 } },
      overrides,
    });
    await service.awaitIndex();
    await visit(page, service.link());
    await visit(page, "#/overview");
    await sees(page, "9,999 other models");
    await visit(page, `#/lineage/${items[0].ids.model}`);
    assert.deepEqual(await texts(page, ".box.focus b"), ["layers=0 seed=0"]);
    assert.equal(await page.locator(".box").count(), 8);

    await box(page, "9,996 more models").click();
    await press(page, "button", "Show more");
    await box(page, "9,988 more models").waitFor();
    await page.locator(".values", { hasText: "layers" }).getByRole("link", { name: "2" }).click();
    await settled(page);
    await sees(page, "2,500 models");
    assert.equal(await page.locator("tbody tr").count(), 100);
    await page.getByRole("button", { name: "Load more" }).dblclick();
    await settled(page);
    const ids = await page
      .getByRole("checkbox")
      .evaluateAll((all) => all.map((each) => each.value));
    assert.equal(new Set(ids).size, ids.length);
    assert.ok(ids.length >= 200);
  },
  { signedIn: false },
);

pageTest("the labels of a random search are rounded, and say so", async (page) => {
  const draw = (lr) => example.register("random", { epochs: 1, lr });
  await Promise.all([draw(0.000046626917195), draw(0.25)]);
  await visit(page, `#/lineage/${(await draw(0.0217391304)).ids.model}`);
  for (const label of ["lr≈4.66e-5", "lr=0.25", "lr≈0.0217"]) await box(page, label).waitFor();
});
