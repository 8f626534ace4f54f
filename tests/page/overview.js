import assert from "node:assert/strict";
import { example, freshService, pageTest, press, section, sees, texts, visit } from "./harness.js";

pageTest("the overview shows the totals, their course, and who is training", async (page) => {
  await visit(page, "#/overview");
  const { totals, series } = await example.get("stats");
  const figures = [
    totals.epochs_saved,
    `${Math.round(100 * totals.hit_rate)}%`,
    totals.models,
    totals.checkpoints,
  ];
  assert.deepEqual(
    await texts(page, ".tile strong"),
    figures.map((figure) => figure.toLocaleString("en")),
  );
  assert.ok(series.filter((day) => day.epochs_saved > 0).length > 20, "the example spans a month");

  const flagship = section(page, "Training now")
    .getByRole("listitem")
    .filter({ hasText: "36 of 50 epochs" });
  assert.match(await flagship.textContent(), /wiki-large.*nightly on gpu-0\d/);

  await section(page, "Epochs saved").locator(".drawing").press("ArrowLeft");
  assert.match(
    await page.locator(".tip:visible").textContent(),
    new RegExp(`Epochs saved${series.at(-1).epochs_saved}Steps`),
  );
  assert.equal(await page.locator("rect.column").count(), 30);
  await press(page, "radio", "24 hours");
  assert.equal(await page.locator("rect.column").count(), 24);
  assert.match(page.url(), /range=day/);
});

pageTest(
  "an empty registry says how to begin, comes alive, and outlasts a restart",
  async (page, t) => {
    const service = await freshService(t);
    await visit(page, service.link());
    await visit(page, "#/lineage");
    await sees(page, "No lineage yet");
    await visit(page, "#/search");
    await sees(page, "Nothing matches");
    await visit(page, "#/");
    await sees(page, "expid register");

    const run = await service.register(
      "first",
      { epochs: 4, lr: 0.5 },
      { claim: { holder: "gpu-01", ttl: 600 } },
    );
    await sees(section(page, "Training now"), "0 of 4 epochs");
    await service.record(run, 3, { claim: run.next.claim.id });
    await sees(section(page, "Training now"), "3 of 4 epochs");
    await sees(section(page, "Recent activity"), "admin recorded epoch 3 of lr=0.5");

    await service.pause();
    await sees(page, "Reconnecting");
    await service.listen();
    await service.call("POST", `claims/${run.next.claim.id}/end`, {
      outcome: "failed",
      detail: "out of memory",
    });
    await sees(section(page, "Recent activity"), "out of memory");
    await sees(page, "Nothing holds a claim now");
    await sees(page, /^Live$/);
  },
  { signedIn: false, refusals: /ERR_CONNECTION|ERR_EMPTY_RESPONSE|503/ },
);
