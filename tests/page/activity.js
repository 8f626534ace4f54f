// What is going on: the activity, the attempts, the totals, and where results came from.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import {
  example,
  freshService,
  pageTest,
  press,
  section,
  sees,
  settled,
  texts,
  visit,
} from "./harness.js";

const lines = (within) => texts(within, ".words");
const claim = (holder, ttl = 600) => ({ claim: { holder, ttl } });

async function showMore(within, page) {
  await within.getByRole("button", { name: "Show more" }).last().click();
  await settled(page);
}

pageTest(
  "the activity goes back day by day, and is filtered by author, action and day",
  async (page) => {
    await visit(page, "#/activity");
    const days = section(page, "Days");
    while (await days.getByRole("button", { name: "Show more" }).count())
      await showMore(days, page);
    const headings = await texts(days, "h3");
    assert.ok(headings.length >= 29 && new Set(headings).size === headings.length, headings.join());

    await page.getByLabel("Author").fill("nightly");
    await page.getByLabel("Author").press("Enter");
    await page.waitForURL(/author=nightly/);
    await settled(page);
    assert.deepEqual(new Set(await texts(days, ".words b")), new Set(["nightly"]));
    await page.getByLabel("Action").selectOption("claim.ended");
    await settled(page);
    const failure = days.getByRole("listitem").filter({ hasText: "CUDA out of memory" });
    const time = new Date(await failure.locator("time").getAttribute("datetime"));
    assert.ok((await lines(days)).every((line) => /^nightly (finished|failed on)/.test(line)));

    await page
      .getByLabel("Up to the day")
      .fill(time.toLocaleDateString("sv", { timeZone: "Asia/Kolkata" }));
    await settled(page);
    assert.match((await lines(days))[0], /CUDA out of memory/);
  },
  { timezoneId: "Asia/Kolkata" },
);

pageTest(
  "a sweep takes one line, each line is of one model, and the totals are true",
  async (page, t) => {
    const service = await freshService(t);
    const runs = [];
    for (let lr = 1; lr <= 60; lr++)
      runs.push(
        await service.register("swept", { epochs: 100, lr }, lr <= 9 ? claim(`gpu-${lr}`) : {}),
      );
    const [first, second] = runs;
    const record = (run, epoch) => service.record(run, epoch, { claim: run.next.claim.id });
    await record(second, 1);
    for (const epoch of [2, 90]) {
      await record(first, epoch);
      first.next = (await service.register("swept", { epochs: 100, lr: 1 }, claim("gpu-1"))).next;
    }
    await record(second, 5);
    await service.awaitIndex();
    await visit(page, service.link());
    await visit(page, "#/overview");

    assert.equal((await texts(page, ".tile strong"))[0], "90");
    await sees(page.locator(".tiles"), "no sizes are known");
    const [tiles, range] = await Promise.all(
      [page.locator(".tiles"), page.getByRole("radiogroup")].map((part) => part.boundingBox()),
    );
    assert.ok(tiles.y < range.y, "the switch is below the totals, which it does not change");
    await sees(section(page, "Training now"), "9 running in all");
    await sees(section(page, "Training now"), "gpu-9");
    await sees(section(page, "Recent activity"), "59 other models");

    await visit(page, "#/activity?action=node.created");
    const unfolded = page.locator("li.group:visible");
    await press(page, "button", "3 other checkpoints");
    assert.deepEqual(await lines(unfolded), [
      "admin recorded 2 checkpoints of one run, lately epoch 90 of lr=1",
      "admin recorded epoch 1 of lr=2",
    ]);
    await press(page, "button", "3 other checkpoints");
    await press(page, "button", "59 other models");
    await showMore(unfolded, page);
    assert.equal(new Set(await lines(unfolded)).size, 59);
  },
  { signedIn: false },
);

pageTest("the example's hit rate is never above 100%", async () => {
  for (const interval of ["hour", "day"])
    for (const { hits, runs } of (await example.get(`stats?interval=${interval}&periods=999`))
      .series)
      assert.ok(hits <= runs, `${hits} hits of ${runs} runs`);
});

pageTest(
  "a failed attempt shows its last lines, and a killed launcher shows as expired",
  async (page) => {
    const failed = await example.register("attempts", { epochs: 1 }, claim("gpu-failed"));
    await example.call("POST", `claims/${failed.next.claim.id}/end`, {
      outcome: "failed",
      detail: "exit status 1\nTraceback <i>here</i>\nValueError: loss is NaN",
    });
    const killed = await example.register(
      "attempts",
      { epochs: 2, lr: 1 },
      claim("gpu-killed", 0.05),
    );
    while ((await example.get(`claims/${killed.next.claim.id}`)).live) await sleep(20);

    await visit(page, "#/overview");
    for (const text of ["Exit status 1: ValueError: loss is NaN", "its launcher was killed"])
      await sees(section(page, "Failed or expired"), text);
    await press(page, "link", "All attempts");
    await press(page, "radio", "Failed");
    await page.getByText("Exit status 1: ValueError").click();
    await sees(page.locator("pre:visible"), "Traceback <i>here</i>");
    assert.deepEqual(new Set(await texts(page, ".outcome .badge")), new Set(["failed"]));
    await press(page, "radio", "Expired");
    await sees(section(page, "Attempts"), "gpu-killed");
    assert.deepEqual(new Set(await texts(page, ".outcome .badge")), new Set(["expired"]));
  },
);

pageTest("a reuse has its basis, a model its provenance, and a diff its code", async (page) => {
  await visit(page, "#/nodes/wiki-large?epochs=25");
  await sees(page.locator(".verdict"), /It serves this budget because .*schedule/);

  async function launch(code, inputs) {
    const run = await example.register(
      "refactored",
      { epochs: 1, code: { "train.py": code } },
      claim("a"),
    );
    const { id } = run.next.claim;
    await example.call("POST", `claims/${id}/provenance`, {
      git: { commit: code.repeat(40), branch: "main", dirty: false },
      launch: { command: ["python", "train.py", "two words"], root: "/p", directory: "/p" },
      files: { "train.py": code, "same.py": "1" },
    });
    if (inputs) await example.record(run, 1, { claim: id, inputs });
    await example.call("POST", `claims/${id}/end`, {});
    return run.ids.model;
  }
  const old = await launch("a", { "data.txt": "1" });
  const [untried, tried] = [
    await launch("b"),
    await launch("c", { "data.txt": "1", "new.cfg": "2" }),
  ];
  await visit(page, `#/nodes/${old}`);
  for (const text of ["aaaaaaaaaaaa", "python train.py 'two words'", "expid reproduce"])
    await sees(section(page, "Provenance"), text);

  await visit(page, `#/diff?from=${old}&to=${untried}`);
  assert.deepEqual(await texts(section(page, "Code"), "td > code"), ["train.py"]);
  await press(page, "button", "Declare equivalent");
  await sees(page.getByRole("dialog"), "expid equate");
  assert.ok(await page.getByRole("button", { name: "Declare", exact: true }).isDisabled());

  await visit(page, `#/diff?from=${old}&to=${tried}`);
  await press(page, "button", "Declare equivalent");
  await sees(page.getByRole("dialog"), "It joins 2 stored models");
  await page.getByLabel("Reason").fill("renamed a variable");
  await press(page, "button", "Declare");
  await page.getByRole("link", { name: "equivalent", exact: true }).waitFor();
  assert.equal((await example.get("equivalences")).items.at(-1).files, 1);

  await visit(page, `#/nodes/${old}`);
  await press(page, "link", "All declarations");
  await sees(section(page, "Equivalences"), "renamed a variable");
  await press(page, "button", "Undo");
  await press(page, "button", "Undo it");
  await sees(section(page, "Equivalences"), "undone");
});
