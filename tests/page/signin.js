import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { example, pageTest, press, section, sees, visit } from "./harness.js";

const stored = (page) => page.evaluate(() => JSON.stringify({ ...localStorage }));

async function signOut(page) {
  const answered = page.waitForResponse("**/v1/session");
  await press(page, "button", "Sign out");
  await answered;
}

pageTest(
  "the link of expid open signs in once, and leaves no token behind",
  async (page) => {
    const token = await example.token("once", "writer");
    const link = example.link(token);
    const ticket = /^http:[^#?]+\/#ticket=(.+)$/.exec(link)[1];
    await visit(page, link);
    await sees(page.locator(".user"), "once");
    assert.equal(page.url(), `${example.url}/#/`);
    for (const trace of [link, await stored(page), example.log]) assert.ok(!trace.includes(token));
    assert.ok(!example.log.includes(ticket));

    await signOut(page);
    assert.equal(await stored(page), "{}");
    await visit(page, link);
    await sees(page.getByRole("alert"), /ticket/i);
    await sees(page, "expid open");
  },
  { signedIn: false, refusals: /401/ },
);

pageTest(
  "signing out ends the session on the server, or says that it could not",
  async (page) => {
    const statusOf = async (token) =>
      (await fetch(`${example.url}/v1/whoami`, { headers: { Authorization: `Bearer ${token}` } }))
        .status;
    const token = await example.token("leaver", "reader");
    await visit(page, example.link(token));
    const session = await page.evaluate(() => JSON.parse(localStorage["expid session /"]).token);
    assert.equal(await statusOf(session), 200);
    await signOut(page);
    // A server learns of it at its next poll.
    for (let tries = 0; tries < 100 && (await statusOf(session)) === 200; tries++) await sleep(50);
    assert.deepEqual([await statusOf(session), await statusOf(token)], [401, 200]);

    await visit(page, example.link(token));
    await page.route("**/v1/session", (route) => route.abort());
    await press(page, "button", "Sign out");
    await sees(page.getByRole("dialog"), "the session was not ended");
    assert.equal(await stored(page), "{}");
  },
  { signedIn: false, refusals: /401|ERR_FAILED/ },
);

pageTest(
  "a shared address shows its view once a token is pasted, which is not kept",
  async (page) => {
    const token = await example.token("pasted", "reader");
    await visit(page, `${example.url}/#/nodes/wiki-large`);
    await page.getByLabel("Token").fill("wrong");
    await press(page, "button", "Sign in");
    await sees(page.getByRole("alert"), /token/);
    await page.getByLabel("Token").fill(` ${token} `);
    await press(page, "button", "Sign in");
    await section(page, "Timeline").waitFor();
    assert.ok(!(await stored(page)).includes(token));
  },
  { signedIn: false, refusals: /401/ },
);

pageTest(
  "a link that signs in leads to the shared address, in the same tab or in a new one",
  async (page) => {
    for (const tab of [page, await page.context().newPage()]) {
      await visit(page, `${example.url}/#/nodes/wiki-large?epochs=25`);
      await sees(page, "expid open");
      await visit(tab, example.link());
      await sees(tab, "with 5 epochs to go");
      await signOut(tab);
      await sees(page, "You have signed out");
    }
  },
  { signedIn: false },
);

pageTest(
  "signing in in one tab signs in the others",
  async (page) => {
    await visit(page, `${example.url}/#/nodes/wiki-large`);
    await visit(await page.context().newPage(), example.link());
    await section(page, "Timeline").waitFor();
  },
  { signedIn: false },
);

pageTest(
  "revoking a token signs its page out",
  async (page) => {
    await visit(page, example.link(await example.token("brief", "reader")));
    await visit(page, "#/overview");
    await example.call("DELETE", "tokens/brief");
    await page.getByRole("heading", { name: "Sign in" }).waitFor({ timeout: 45_000 });
    await sees(page, "Its token was revoked");
  },
  { signedIn: false, refusals: /401/ },
);
