import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { example, pageTest, press, section, sees, settled, texts, visit } from "./harness.js";

const headings = (page) => texts(page, ".sorter");

async function column(page, title) {
  const index = (await texts(page, "thead th")).indexOf(title);
  assert.ok(index >= 0, `there is no column ${title}`);
  return texts(page, `tbody td:nth-child(${index + 1})`);
}

async function filter(page, term) {
  await page.getByLabel("Add a filter").fill(term);
  await page.keyboard.press("Enter");
  await settled(page);
}

async function trained(content, model, metrics, more) {
  const run = await example.register(content, { epochs: 1, ...model }, more);
  return { ...run, checkpoint: await example.record(run, 1, { metrics }) };
}

const many = (amount, valueOf) =>
  Object.fromEntries(Array.from({ length: amount }, (_, i) => valueOf(i)));

/** 1,050 runs that differ in their seed. Only the oldest has metrics, and another `rare`. */
async function largeSweep(content) {
  const { ids } = await trained(content, { seed: -1, rare: "=1+1" }, { loss: 0.5 });
  await example.call("POST", "sweeps", {
    base: { corpus: { content_id: content }, model: { epochs: 1, rare: "usual" } },
    overrides: Array.from({ length: 1049 }, (_, seed) => ({ model: { seed } })),
  });
  return ids;
}

pageTest("the page opens on the results, where an evaluation's metric sorts", async (page) => {
  await page.getByRole("heading", { name: "Results" }).waitFor();
  for (const [lr, accuracy] of [
    [0.1, 0.7],
    [0.2, 0.9],
    [0.3, 0.8],
  ]) {
    const { checkpoint } = await trained("evaluated", { opt: { lr } }, { loss: 1 - lr });
    const { id } = await example.call("POST", "nodes", {
      kind: "evaluation",
      config: { task: "arc" },
      parents: { model: checkpoint.id },
    });
    await example.call("POST", `nodes/${id}/outputs`, {
      uri: `s3://e/${lr}`,
      metrics: { accuracy },
    });
  }
  await filter(page, "corpus.content_id=evaluated");
  assert.deepEqual(await column(page, "metrics.loss"), ["0.7", "0.8", "0.9"]);
  await press(page, "button", "evaluation[task:arc]. accuracy");
  assert.deepEqual(await column(page, "opt.lr"), ["0.1", "0.3", "0.2"]);
});

pageTest("columns, order, CSV and the graph cover the rows that are not loaded", async (page) => {
  const { corpus, encoded } = await largeSweep("large");
  await visit(page, `#/results?under=${corpus}`);
  await sees(page, "1,050 runs");
  assert.deepEqual(await headings(page), ["State", "metrics.loss", "rare", "seed", "By", "Made"]);
  await press(page, "button", "seed");
  assert.deepEqual((await column(page, "seed")).slice(0, 3), ["-1", "0", "1"]);
  await page.getByRole("button", { name: "Load more" }).click();
  await settled(page);
  assert.equal((await column(page, "seed")).at(-1), "198");

  const download = page.waitForEvent("download");
  await press(page, "button", "CSV");
  const lines = readFileSync(await (await download).path(), "utf8")
    .trimEnd()
    .split("\r\n");
  assert.equal(lines.length, 1 + 1050);
  assert.match(lines[1], /,"'=1\+1",-1,1,0.5,/);
  assert.match(lines.at(-1), /,"usual",1048,/);

  await visit(page, `#/search?under=${corpus}`);
  await page.getByRole("button", { name: "rare" }).waitFor();
  await visit(page, `#/lineage/${encoded}`);
  await sees(page, "vary in seed, rare");
});

pageTest("columns can be chosen, and the choice is in the address", async (page) => {
  for (const width of [1, 2]) await trained("chosen", { width, cell: "lstm" }, { a: 1, b: 2 });
  await visit(page, "#/results?where=corpus.content_id=chosen");
  await press(page, "button", "Columns");
  await page.getByRole("checkbox", { name: "metrics.a" }).uncheck();
  await page.getByLabel("Find a column").fill("cel");
  await page.getByRole("checkbox", { name: "cell" }).check();
  await press(page, "button", "Apply");
  await page.reload();
  await settled(page);
  assert.deepEqual((await headings(page)).slice(0, 4), ["State", "cell", "width", "metrics.b"]);
  await sees(page, "1 column hidden");
});

pageTest("seeds are grouped, and a metric is plotted against each field", async (page) => {
  for (const [lr, seed, loss] of [
    [5e-5, 1, 1],
    [5e-5, 2, 3],
    [0.2, 1, 5],
  ])
    await trained("seeded", { lr, seed }, { loss });
  await example.register("seeded", { epochs: 1, lr: 0.3, seed: 1 });
  await visit(page, "#/results?where=corpus.content_id=seeded");
  await press(page, "radio", "Plot");
  assert.deepEqual(await texts(page, "figcaption"), ["lr", "seed"]);
  assert.deepEqual(await texts(page.locator("figure").first(), "text.middle"), ["0.00005", "0.2"]);
  await sees(page, "Not plotted: 1 row");
  await page.locator(".drawing").first().press("ArrowLeft");
  assert.equal(await page.locator(".tip:visible").textContent(), "lr=0.2 seed=1loss5");

  await press(page, "radio", "Group seeds");
  assert.deepEqual(await texts(page, "figcaption"), ["lr"]);
  await press(page, "radio", "Table");
  assert.deepEqual(await column(page, "metrics.loss"), ["", "5", "2 ± 1.4"]);
  await page.getByLabel("Pick for comparison").last().check();
  await press(page, "link", "Compare 2 runs");
  await section(page, "1 difference").waitFor();
});

pageTest("any number of runs are compared, with curves that span their resumes", async (page) => {
  for (const lr of [1, 2]) await trained("curves", { lr }, { loss: 10 * lr });
  const longer = await example.register("curves", { epochs: 3, lr: 1 }, { claim: { holder: "a" } });
  for (const epoch of [2, 3])
    await example.record(longer, epoch, {
      claim: longer.next.claim.id,
      metrics: { loss: 9 - epoch },
    });
  await visit(page, "#/results?where=corpus.content_id=curves");
  await page.getByLabel("Pick all that are shown").check();
  await press(page, "link", "Compare 3 runs");
  assert.deepEqual(await texts(section(page, "Metrics"), "tr:has-text('loss') td + td"), [
    "6",
    "20",
    "10",
  ]);
  const lines = await page
    .locator(".drawing path.curve")
    .evaluateAll((all) => all.map((path) => path.getAttribute("d").split("L")));
  assert.deepEqual(
    lines.map((points) => points.length),
    [3, 1, 1],
  );
  assert.equal(lines[0][0], lines[2][0], "the longer run begins at the shorter one's checkpoint");

  await page.goBack();
  await settled(page);
  assert.equal(await page.getByRole("checkbox", { checked: true }).count(), 4);
});

pageTest("no metric and no difference is silently left out", async (page) => {
  const metrics = many(12, (i) => [`m${i}`, i]);
  const wide = (value) => many(1500, (i) => [`f${i}`, value]);
  const [first, second] = [
    await trained("wide", wide(1), metrics),
    await trained("wide", wide(2), {}),
  ];
  for (const address of [
    `#/results?under=${first.ids.corpus}`,
    `#/search?kind=checkpoint&under=${first.ids.corpus}`,
    `#/nodes/${first.ids.model}`,
    `#/compare?row=${first.ids.run}`,
  ]) {
    await visit(page, address);
    const cells = await texts(page, "th, td:first-child");
    assert.equal(cells.filter((text) => /^(metrics\.)?m\d+$/.test(text)).length, 12, address);
  }
  await visit(page, `#/results?under=${first.ids.corpus}`);
  await sees(page, "1,440 columns hidden");
  await visit(page, `#/diff?from=${first.ids.model}&to=${second.ids.model}`);
  await sees(section(page, "1,500 differences"), "Only the first 1,000 are listed");
});

pageTest("a value that equals its default is shown and sorted as that value", async (page) => {
  const models = [];
  for (const learning_rate of [1e-4, 5e-5, 1e-5])
    models.push(
      (await example.register("usual", { learning_rate }, { profile: "transformers" })).ids,
    );
  for (const view of ["results", "search"]) {
    await visit(page, `#/${view}?under=${models[0].corpus}`);
    await press(page, "button", "learning_rate");
    assert.deepEqual(await column(page, "learning_rate"), ["0.00001", "0.00005", "0.0001"], view);
  }
  await visit(page, `#/diff?from=${models[0].model}&to=${models[1].model}`);
  assert.deepEqual(await texts(page, "tbody td"), [
    "model.learning_rate",
    "0.0001",
    "0.00005 default",
  ]);
});

pageTest("conditions are taken as people type them, or mended, or completed", async (page) => {
  const { ids } = await trained("typed", { training: { lr: 1e-4 } }, { val_loss: 1 });
  await trained("typed", { training: { lr: 2e-4 } }, { val_loss: 3 });
  await trained("typed", { training: { lr: 0.1 } }, { val_loss: 1.5 });
  for (const [term, found] of [
    ["lr<1e-3", "2 runs"],
    ["val_loss<2", "2 runs"],
    ["model.training.lr<1e-3", "2 runs"],
    ["lr<1e-3 val_loss<2", "1 run"],
  ]) {
    await visit(page, `#/results?under=${ids.corpus}`);
    await filter(page, term);
    assert.deepEqual(await texts(page, ".results header b"), [found], term);
  }

  await visit(page, `#/search?under=${ids.corpus}`);
  await filter(page, "lr<1 val_loss>2");
  await press(page, "link", "Try it on the results");
  await sees(page, /^1 run$/);

  await visit(page, `#/results?under=${ids.corpus}`);
  await filter(page, "lr<1 val_los>2");
  await press(page, "button", "metrics.val_loss>2");
  await sees(page, /^1 run$/);
  await page.getByLabel("Add a filter").fill("epoch=1 train");
  await page.locator("#fields option[value='epoch=1 training.lr']").waitFor({ state: "attached" });
});
