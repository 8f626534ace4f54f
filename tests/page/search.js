import assert from "node:assert/strict";
import { example, pageTest, press, sees, settled, texts, visit } from "./harness.js";

const column = (page, index) => texts(page, `tbody td:nth-child(${index})`);

async function filter(page, term) {
  await page.getByLabel("Add a filter").fill(term);
  await page.keyboard.press("Enter");
  await settled(page);
}

pageTest("the columns are the fields that differ, and two rows can be compared", async (page) => {
  for (const [width, lr] of [
    [10, 0.1],
    [9, 0.1],
    [100, 0.001],
    [7, 0.5],
  ])
    await example.register("columns", {
      epochs: 1,
      cell: "lstm",
      net: { width },
      lr,
      ...(width === 9 && { bias: false }),
    });
  await visit(page, "#/search");
  await filter(page, "corpus.content_id=columns");
  await filter(page, "lr<5e-1");
  assert.deepEqual(await texts(page, ".sorter"), ["Name", "lr", "net.width", "bias", "By", "Made"]);

  await page.getByRole("button", { name: "width" }).click();
  assert.deepEqual(await column(page, 4), ["9", "10", "100"]);
  await page.keyboard.press("Enter");
  await page.reload();
  await settled(page);
  assert.deepEqual(await column(page, 4), ["100", "10", "9"]);

  for (const index of [1, 0, 2]) await page.getByRole("checkbox").nth(index).check();
  await press(page, "link", "Compare");
  assert.deepEqual(await texts(page, "tbody td"), [
    "model.bias",
    "absent",
    "false",
    "model.lr",
    "0.001",
    "0.1",
    "model.net.width",
    "100",
    "9",
  ]);
  await press(page, "radio", "All fields");
  assert.deepEqual(await texts(page, "tbody tr:not(.changed) td"), ["model.cell", "lstm", "lstm"]);
});

pageTest(
  "sorting by a metric finds the best of all checkpoints, not of those loaded",
  async (page) => {
    const { items, total } = await example.get(
      "nodes?under=wikipedia&kind=checkpoint&sort=-metrics.val_loss&count=true&limit=1",
    );
    assert.ok(total > 100);
    await visit(page, "#/search?under=wikipedia");
    await press(page, "radio", "Checkpoints");
    await press(page, "button", "val_loss");
    await press(page, "button", "val_loss");
    assert.equal(await page.getByRole("checkbox").first().getAttribute("value"), items[0].id);
  },
);

pageTest(
  "a filter that is refused says why, and can be removed",
  async (page) => {
    await visit(page, "#/search?tag=baseline");
    await filter(page, "no operator");
    await sees(page.getByRole("alert"), "That was refused");
    await press(page, "button", "Remove no operator");
    assert.deepEqual(await texts(page, "tbody td:nth-child(2) .name"), ["wiki-large"]);
    await filter(page, "state:running");
    await sees(page, /^1 run$/);
    await filter(page, "kind: model");
    await sees(page, /^1 model$/);
  },
  { refusals: /400/ },
);
