// Whoever signs in next at a browser finds nothing of what the last user typed there.
import assert from "node:assert/strict";
import { back, browsersTest, example, pageTest, press, sees, visit } from "./harness.js";

const SECRET = "only-for-my-eyes";
const editor = (page) => page.getByRole("textbox", { name: "Model" });
let users = 0;

async function newUser() {
  const name = `sharer-${users++}`;
  return { name, token: await example.token(name, "reader") };
}

/** Leaves the secret in an address, in a variation's draft, in the plain draft and in the finder. */
async function leaveTraces(page) {
  await visit(page, `#/search?where=key=${SECRET}`);
  for (const address of ["#/try?from=wiki-large", "#/try"]) {
    await visit(page, address);
    await editor(page).fill(`epochs: 2\nnote: ${SECRET}\n`);
    await press(page, "button", "Identify");
  }
  await page.getByLabel("Go to a name or an ID").fill(SECRET);
}

async function assertNoTrace(page) {
  const all = await page.evaluate(() =>
    JSON.stringify([
      location.href,
      history.state,
      { ...localStorage },
      { ...sessionStorage },
      document.documentElement.textContent,
      [...document.querySelectorAll("input, textarea")].map((control) => control.value),
    ]),
  );
  assert.ok(!all.includes(SECRET), all);
}

async function assertNoTraceAnywhere(page) {
  await assertNoTrace(page);
  await visit(page, "#/try");
  await editor(page).waitFor();
  // Back through the entries of both users, as far as the search.
  for (let entry = 0; entry < 4; entry++) {
    await assertNoTrace(page);
    await back(page);
  }
  await assertNoTrace(page);
}

async function signIn(page, { name, token }) {
  await page.getByLabel("Token").fill(token);
  await press(page, "button", "Sign in");
  await sees(page.locator(".user"), name);
}

const expire = (page) =>
  page.evaluate(() => {
    const session = JSON.parse(localStorage["expid session /"]);
    localStorage["expid session /"] = JSON.stringify({ ...session, expires: new Date() });
  });

const ENDINGS = {
  "signing out": [browsersTest, "You have signed out", (page) => press(page, "button", "Sign out")],
  "signing out in another tab": [
    pageTest,
    "You have signed out",
    async (page) => {
      const other = await page.context().newPage();
      await visit(other, example.url);
      await press(other, "button", "Sign out");
    },
  ],
  "an expired session": [pageTest, "Your session expired", expire],
  "a revoked token": [
    pageTest,
    "Its token was revoked",
    async (page, { name }) => {
      await example.call("DELETE", `tokens/${name}`);
      await page.evaluate(() => (location.hash = "#/overview"));
    },
  ],
};

for (const [ending, [runner, reason, end]] of Object.entries(ENDINGS))
  runner(
    `the next user finds no draft or address after ${ending}`,
    async (page) => {
      const user = await newUser();
      await visit(page, example.link(user.token));
      await leaveTraces(page);
      await end(page, user);
      await sees(page, reason);
      await assertNoTrace(page);
      await signIn(page, await newUser());
      await assertNoTraceAnywhere(page);
    },
    { signedIn: false, refusals: /401/ },
  );

pageTest("nor does one whose link takes the place of a live session", async (page) => {
  await leaveTraces(page);
  const { name, token } = await newUser();
  await visit(await page.context().newPage(), example.link(token));
  await sees(page.locator(".user"), name);
  await assertNoTraceAnywhere(page);
});

pageTest(
  "after a session has expired, its address waits for its user and for no other",
  async (page) => {
    const user = await newUser();
    await visit(page, example.link(user.token));
    for (const [next, address] of [
      [user, "#/nodes/wiki-large"],
      [await newUser(), "#/"],
    ]) {
      await visit(page, "#/nodes/wiki-large");
      await expire(page);
      await sees(page, "Your session expired");
      await visit(page, example.link(next.token));
      await sees(page.locator(".user"), next.name);
      assert.equal(new URL(page.url()).hash, address);
    }
  },
  { signedIn: false },
);
