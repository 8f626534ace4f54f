// Every checkpoint has its place on a timeline, whatever it counts and however many there are.
import assert from "node:assert/strict";
import { freshService, pageTest, press, section, sees, texts, visit } from "./harness.js";

const marksOn = (page, unit) =>
  page.getByRole("img", { name: `Timeline in ${unit}s` }).locator(".mark");

pageTest(
  "a run that records what its budget does not count has marks, and progress",
  async (page, t) => {
    const service = await freshService(t);
    await visit(page, service.link());
    for (const [budget, unit, text] of [
      [{ epochs: 3 }, "step", "step 400 of 3 epochs"],
      [{ max_steps: 90_000 }, "epoch", "epoch 400 of 90,000 steps"],
    ]) {
      const run = await service.register(unit, budget, { claim: { holder: "gpu", ttl: 600 } });
      const record = (position) =>
        service.record(run, undefined, {
          ...position,
          uri: `s3://${unit}/${Object.entries(position).flat().join("-")}`,
          claim: run.next.claim.id,
          metrics: { loss: 1 },
        });
      for (const at of [200, 400]) await record({ [unit]: at });
      await visit(page, "#/overview");
      await sees(section(page, "Training now"), text);
      await visit(page, `#/nodes/${run.ids.model}`);
      assert.equal(await marksOn(page, unit).count(), 2);
      assert.equal(await page.locator(".drawing").count(), 1);
      assert.equal(await page.locator(".drawing .dot").count(), 2);

      const other = unit === "step" ? "epoch" : "step";
      await record({ [other]: 1 });
      await visit(page, `#/nodes/${run.ids.run}`);
      assert.equal(await marksOn(page, unit).count(), 2);
      assert.equal(await marksOn(page, other).count(), 1);
    }
  },
  { signedIn: false },
);

pageTest(
  "past 5,000 checkpoints the newest are shown, and the older ones on request",
  async (page, t) => {
    const service = await freshService(t);
    const { ids } = await service.register("many", { max_steps: 6000 });
    const record = (step) => service.record({ ids }, undefined, { step, uri: `s3://many/${step}` });
    for (let done = 0; done < 5000; done += 40)
      await Promise.all(Array.from({ length: 40 }, (_, i) => record(done + i + 1)));
    for (const step of [5097, 5098, 5099, 5100]) await record(step);
    const list = (query) => service.get(`runs/${ids.run}/checkpoints?limit=2&${query}`);
    const newest = await list("order=newest");
    const older = await list(`order=newest&cursor=${newest.next}`);
    assert.deepEqual(
      [...newest.items, ...older.items].map(({ step }) => step),
      [5100, 5099, 5098, 5097],
    );

    await service.awaitIndex();
    await visit(page, service.link());
    await visit(page, `#/nodes/${ids.model}`);
    assert.equal((await texts(section(page, "Checkpoints"), "td .name"))[0], "step 5,100 of 6,000");
    await sees(page, "The newest 5,000 checkpoints are shown");
    await press(page, "button", "Show older ones");
    assert.equal(await page.locator(".drawing .mark").count(), 5004);
  },
  { signedIn: false },
);
