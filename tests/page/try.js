import assert from "node:assert/strict";
import { example, pageTest, press, section, sees, visit } from "./harness.js";

async function identify(page, text) {
  await page.getByRole("textbox", { name: "Model" }).fill(text);
  await press(page, "button", "Identify");
}

const shownIds = (page) =>
  section(page, "IDs")
    .locator("code")
    .evaluateAll((all) => all.map((code) => code.title));

pageTest("pasted text has the IDs that the API gives it, and nothing is stored", async (page) => {
  const before = await example.get("nodes?order=newest&limit=1");
  await visit(page, "#/try");
  await page.getByRole("textbox", { name: "Corpus" }).fill("content_id: pasted");
  const models = new Set();
  for (const value of ["1", "1.0", "9007199254740992", "9007199254740993", "1e-3"]) {
    const json = `{"epochs": 2, "train_size": ${value}}`;
    const { ids } = await example.call(
      "POST",
      "ids",
      `{"corpus": {"content_id": "pasted"}, "model": ${json}}`,
    );
    models.add(ids.model);
    for (const text of [json, `epochs: 2\ntrain_size: ${value}\n`]) {
      await identify(page, text);
      assert.deepEqual(await shownIds(page), Object.values(ids));
    }
  }
  assert.equal(models.size, 5);
  assert.deepEqual(await example.get("nodes?order=newest&limit=1"), before);
});

pageTest(
  "it says what was cleared and why, and where a text is at fault",
  async (page) => {
    await visit(page, "#/try");
    await identify(page, "epochs: 2\noutput_dir: /runs/a\napi_key: not-for-show\n");
    const steps = await section(page, "What the rules did").textContent();
    assert.match(steps, /output_dir\/runs\/aIt does not affect the result/);
    assert.match(steps, /api_keyA secret/);
    assert.ok(!steps.includes("not-for-show") && !page.url().includes("not-for-show"));

    await identify(page, '{"a": 1,\n"a": 2}');
    await sees(page.getByRole("alert"), /In the model: .*(twice|duplicate)/);
  },
  { refusals: /400/ },
);

pageTest("a stored model can be varied, and is then the nearest", async (page) => {
  for (const name of ["summarizer", "wiki-large"]) {
    await visit(page, `#/nodes/${name}`);
    await press(page, "link", "Vary");
    assert.equal(await page.getByLabel("Profile").inputValue(), "lm");
    assert.equal((await shownIds(page))[3], (await example.get(`nodes/${name}`)).id);
    await sees(page.locator(".verdict"), "Done");
  }
  const text = await page.getByRole("textbox", { name: "Model" }).inputValue();
  await identify(page, text.replace("0.0003", "0.0004"));
  await sees(page.locator(".verdict"), "Start");
  assert.match(
    await page.locator(".near").first().textContent(),
    /^wiki-largediffers in 1.*training\.lr0\.00030\.0004$/,
  );
});
