import assert from "node:assert/strict";
import { example, pageTest, press, section, sees, visit } from "./harness.js";

async function trained(corpus) {
  const run = await example.register(corpus, { epochs: 2 });
  await example.record(run, 1);
  return { ...run.ids, checkpoint: (await example.record(run, 2)).id };
}

async function save(page, button = "Save") {
  await page.getByRole("dialog").getByRole("button", { name: button }).click();
  await page.getByRole("dialog").waitFor({ state: "detached" });
}

pageTest(
  "a writer names, tags and pins",
  async (page) => {
    const [ids, other] = [await trained("named"), await trained("named before")];
    const token = await example.token("editor", "writer");
    example.run(process.env.EXPID_PROGRAM, ["name", "set", "poet", other.model], token);
    await visit(page, example.link(token));
    await visit(page, `#/nodes/${ids.model}`);

    await press(page, "button", "Name");
    await page.keyboard.type("not a name\n");
    await sees(page.getByRole("dialog").getByRole("alert"), /letters/);
    await page.getByLabel("New name").fill("poet");
    await press(page, "button", "Save");
    await sees(page, "Save again to move it here");
    assert.equal((await example.get("names/poet")).id, other.model);
    await save(page);
    await page.getByRole("heading", { name: "poet" }).waitFor();

    for (const tags of ["first, second", "second third"]) {
      await press(page, "button", "Tags");
      await page.getByRole("textbox", { name: "Tags" }).fill(tags);
      await page.getByRole("textbox", { name: "Note" }).fill(`has ${tags}`);
      await save(page);
      await sees(section(page, "Note"), `has ${tags}`);
    }
    assert.deepEqual((await example.get("nodes/poet")).tags, ["second", "third"]);

    await press(page, "button", "Pin, to keep it from clean-up");
    await page.locator("[aria-pressed=true]:focus").waitFor();
    assert.equal((await example.get(`checkpoints/${ids.checkpoint}`)).pinned, true);

    await press(page, "button", "Name");
    await save(page, "Remove the name poet");
    assert.deepEqual((await example.get(`nodes/${ids.model}`)).names, []);
  },
  { refusals: /400/ },
);

pageTest("invalidating shows what it would touch first, and can be undone", async (page) => {
  const ids = await trained("flawed");
  const isInvalid = async () => (await example.get(`checkpoints/${ids.checkpoint}`)).invalid;
  await visit(page, `#/nodes/${ids.encoded}`);
  await press(page, "button", "Invalidate");
  await sees(page.getByRole("dialog"), "2checkpoints");
  await sees(page.getByRole("dialog"), `s3://tests/${ids.run}/2`);
  assert.equal(await isInvalid(), false);
  await page.getByLabel("Reason").fill("wrong labels");
  await save(page, "Invalidate");
  assert.equal(await isInvalid(), true);

  await visit(page, `#/nodes/${ids.model}`);
  await sees(page.locator(".notice"), "wrong labels");
  assert.equal(await page.locator(".drawing .cross.invalid").count(), 2);
  await sees(page.locator(".verdict"), "Start");
  await press(page, "button", "Undo");
  await save(page, "Undo all of it");
  await sees(page.locator(".verdict"), "Done");
  assert.equal(await isInvalid(), false);
});

pageTest("a reader is offered no action", async (page) => {
  const actions = page.getByRole("button", { name: /^(Name|Tags|Invalidate|Pin|Undo)/ });
  await visit(page, "#/nodes/wiki-large%40release");
  assert.ok((await actions.count()) > 0);
  await visit(page, example.link(await example.token("guest", "reader")));
  await visit(page, "#/nodes/wiki-large%40release");
  await sees(section(page, "Checkpoints"), "pinned");
  assert.equal(await actions.count(), 0);
});
