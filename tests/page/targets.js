// A writer's action lands on what the page shows, and does not undo a teammate's.
import assert from "node:assert/strict";
import { example, pageTest, press, section, sees, settled, texts, visit } from "./harness.js";

const dialog = (page) => page.getByRole("dialog");
const node = (id) => example.get(`nodes/${id}`);
const invalidate = (id, reason) => example.call("POST", `nodes/${id}/invalidate`, { reason });
const claimed = (corpus, model, holder = "gpu-01") =>
  example.register(corpus, model, { claim: { holder, ttl: 600 } });

async function trained(corpus, model = {}) {
  const run = await example.register(corpus, { epochs: 2, ...model });
  const [first, last] = [await example.record(run, 1), await example.record(run, 2)];
  return { ...run.ids, first: first.id, last: last.id };
}

async function save(page, button = "Save") {
  await dialog(page).getByRole("button", { name: button }).click();
  await dialog(page).waitFor({ state: "detached" });
  await settled(page);
}

pageTest("a checkpoint's page shows and changes that checkpoint", async (page) => {
  const ids = await trained("own page");
  await visit(page, `#/nodes/${ids.first}`);
  assert.equal((await texts(page, "main .uri"))[0], `s3://tests/${ids.run}/1`);
  await sees(section(page, "This checkpoint"), "not recorded");

  await press(page, "button", "Tags");
  await page.getByRole("textbox", { name: "Tags" }).fill("early");
  await page.getByRole("textbox", { name: "Note" }).fill("before the spike");
  await save(page);
  await sees(section(page, "Note"), "before the spike");
  await page.getByRole("link", { name: "early", exact: true }).waitFor();
  assert.deepEqual([(await node(ids.first)).tags, (await node(ids.model)).tags], [["early"], []]);
  assert.equal((await node(ids.model)).note, null);

  for (const key of ["ArrowLeft", "Enter"]) await page.locator(".drawing").press(key);
  await page.getByRole("heading", { name: /^epoch 2 of/, level: 1 }).waitFor();
  await press(page, "button", "Name");
  await page.getByLabel("New name").fill("the-chosen-mark");
  await save(page);
  assert.equal((await example.get("names/the-chosen-mark")).id, ids.last);
});

pageTest("each copy button of a corpus copies the ID beside it", async (page) => {
  const ids = await trained("sha256:what-the-data-is");
  await page.addInitScript(() => {
    navigator.clipboard.writeText = async (text) => (document.body.dataset.copied = text);
  });
  await visit(page, `#/nodes/${ids.corpus}`);
  await page.reload();
  for (const [button, text] of [
    ["Copy the content ID", "sha256:what-the-data-is"],
    ["Copy the ID", ids.corpus],
  ]) {
    await press(page, "button", button);
    assert.equal(await page.locator("body").getAttribute("data-copied"), text);
  }
});

pageTest(
  "a stale page neither removes a name that has moved nor overwrites a note",
  async (page) => {
    const [ids, other] = [await trained("stale"), await trained("moved to")];
    await example.call("PUT", "names/wanderer", { id: ids.model });
    await visit(page, `#/nodes/${ids.model}`);
    await example.call("PUT", "names/wanderer", { id: other.model });
    await example.call("PATCH", `nodes/${ids.model}`, { note: "a teammate's finding" });

    await press(page, "button", "Tags");
    await page.getByRole("textbox", { name: "Note" }).fill("mine");
    await press(page, "button", "Save");
    await sees(dialog(page).getByRole("alert"), "a teammate's finding");
    assert.equal((await node(ids.model)).note, "a teammate's finding");
    await press(page, "button", "Cancel");

    await press(page, "button", "Name");
    await press(page, "button", "Remove the name wanderer");
    await sees(page, `now stands for ${other.model.slice(0, 12)}`);
    assert.equal((await example.get("names/wanderer")).id, other.model);
    await assert.rejects(
      example.call("PUT", "names/wanderer", { id: ids.model, expect_free: true }),
      /now stands for/,
    );
  },
  { refusals: /409/ },
);

pageTest("both previews name the models and the running jobs", async (page) => {
  const [ids, other] = [await trained("previewed"), await trained("previewed", { lr: 7 })];
  await example.call("PUT", "names/previewed-first", { id: ids.model });
  await claimed("previewed", { epochs: 9, lr: 7 }, "gpu-stopped");
  await visit(page, `#/nodes/${ids.encoded}`);
  await press(page, "button", "Invalidate");
  assert.deepEqual(await texts(section(page, "Models"), "a"), ["previewed-first", "lr=7"]);
  await sees(section(page, "Running jobs that it stops"), "admin on gpu-stopped");
  await page.getByLabel("Reason").fill("bad shard");
  await save(page, "Invalidate");

  await invalidate(other.last, "diverged");
  await claimed("previewed", { epochs: 2 }, "gpu-again");
  await visit(page, `#/nodes/${ids.first}`);
  await press(page, "button", "Undo");
  assert.deepEqual(await texts(page, ".tally strong"), ["2", "2", "3", "0"]);
  for (const text of ["lr=7", "gpu-again", "still covers 1 more result"])
    await sees(dialog(page), text);
  assert.equal((await node(ids.first)).invalid, true);
  await save(page, "Undo all of it");
  assert.equal((await node(ids.first)).invalid, false);
});

pageTest("what is rebuilt, or made since, is not shown as invalidated", async (page) => {
  const [ids, left] = [await trained("rebuilt"), await trained("rebuilt", { lr: 1 })];
  await invalidate(ids.corpus, "truncated files");
  const banner = async (id) => {
    await visit(page, `#/nodes/${id}`);
    return (await texts(page, ".notice b")).join();
  };
  assert.equal(await banner(ids.corpus), "Invalidated");

  const fresh = await claimed("rebuilt", { epochs: 2, lr: 2 });
  await example.record(fresh, 2, { claim: fresh.next.claim.id });
  assert.equal(await banner(fresh.ids.model), "");
  for (const id of [ids.corpus, ids.encoded]) assert.equal(await banner(id), "Rebuilt");
  assert.equal(await banner(left.model), "Invalidated");
});

pageTest("a fine-tune of an invalid checkpoint is refused, as a launcher is", async (page) => {
  const base = await trained("tainted");
  const { ids } = await example.register("tuning", { epochs: 1 }, { parents: { init: base.last } });
  await invalidate(base.model, "leaked test set");
  await visit(page, `#/nodes/${ids.model}`);
  assert.equal(await page.locator(".verdict h3").textContent(), "Refused");
  await sees(page.locator(".verdict"), /is invalid \(leaked test set\)/);
  await visit(page, `#/nodes/${base.model}`);
  await sees(page.locator(".verdict h3"), "Start");
});
