import assert from "node:assert/strict";
import { example, pageTest, section, sees, settled, texts, visit } from "./harness.js";

async function verdictFor(page, budget) {
  const answered = page.waitForResponse((response) => response.url().includes(`=${budget}`));
  await page.getByLabel("Budget").fill(String(budget));
  await answered;
  await settled(page);
  return page.locator(".verdict h3").textContent();
}

pageTest("the timeline has a lane for each budget and a mark for each checkpoint", async (page) => {
  await visit(page, "#/nodes/wiki-large");
  const { items } = await example.get("models/wiki-large/checkpoints");
  assert.deepEqual(await texts(page, ".drawing text.lane"), [
    "10 epochs",
    "20 epochs",
    "30 epochs",
    "50 epochs",
  ]);
  assert.deepEqual(await texts(page, ".drawing text.parting"), [
    "parts at 8",
    "parts at 16",
    "parts at 24",
    "parts at 40",
  ]);
  assert.equal(await page.locator(".drawing .mark").count(), items.length);
  assert.equal(await page.locator(".drawing .handover").count(), 3);

  const curve = () => page.locator(".curve").first().getAttribute("d");
  const loss = await curve();
  await page.getByLabel("Metric").selectOption("accuracy");
  assert.notEqual(await curve(), loss);
  assert.match(page.url(), /metric=accuracy/);

  await sees(section(page, "Config"), "training.final_decay");
  await sees(section(page, "Cleared fields"), "/scratch/lm/24x1024");
  await sees(section(page, "Attempts"), "CUDA out of memory");
  await sees(section(page, "History"), "gave the name wiki-large@release");
  await sees(section(page, "Made from it"), "summarizer");

  await page.locator(".drawing").press("ArrowRight");
  await sees(page.locator(".tip"), "Epoch 1 of 10");
  await page.keyboard.press("Enter");
  await sees(page.locator("tr.chosen"), "epoch 1 of 10");
});

pageTest("a typed budget gets the service's verdict and reason, and an address", async (page) => {
  await visit(page, "#/nodes/wiki-large");
  assert.match(await page.locator(".verdict h3").textContent(), /^Wait/);
  assert.equal(await verdictFor(page, 20), "Done: epoch 20 of 20");
  assert.equal(await verdictFor(page, 25), "Resume from epoch 20 of 30, with 5 epochs to go");
  await sees(
    page.locator(".verdict"),
    (await example.get("models/wiki-large/resume?epochs=25")).reason,
  );
  assert.equal(await page.locator(".drawing .offered").count(), 1);

  await page.reload();
  await sees(page, "with 5 epochs to go");
  await page.getByLabel("Budget").fill("-1");
  await sees(page, "A budget is a number above 0");
});

pageTest("runs that share nothing have no trunk, and each unit has its own axis", async (page) => {
  const model = { lr_scheduler: "cosine" };
  const inEpochs = await example.register("units", { ...model, epochs: 3 });
  await example.record(inEpochs, 3, { metrics: { loss: 1 } });
  await example.record(await example.register("units", { ...model, max_steps: 800 }), null, {
    step: 400,
  });
  await example.record(await example.register("units", model), null, {
    final: true,
    uri: "/no/position",
  });
  await visit(page, `#/nodes/${inEpochs.ids.run}`);
  assert.deepEqual(await texts(page, ".drawing text.lane"), ["no budget", "3 epochs", "800 steps"]);
  assert.equal(await page.locator(".drawing").count(), 2);
  assert.equal(await page.locator(".drawing .trunk").count(), 0);
  await sees(section(page, "Checkpoints"), "/no/position");
  await sees(page.locator(".verdict"), "Done");
});

pageTest("a stage's page has its output, and the finder leads there", async (page) => {
  await page.keyboard.press("/");
  await page.keyboard.type("wiki-b");
  await page.locator('option[value="wiki-bpe32k"]').waitFor({ state: "attached" });
  await page.keyboard.type("pe32k\n");
  await sees(section(page, "Outputs"), "s3://data/wiki-bpe32k");
  await sees(page.getByLabel("Made from", { exact: true }), "wikipedia");
});
