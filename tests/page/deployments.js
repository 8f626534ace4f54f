// The page as a team reaches it: over HTTPS, or through a proxy that adds a prefix to its path.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer, request } from "node:http";
import { tmpdir } from "node:os";
import { browsersTest, example, freshService, pageTest, press, sees, visit } from "./harness.js";

const PREFIX = "/tools/expid";
const VIEWS = {
  "#/results?under=wiki-large": "table",
  "#/overview": ".drawing .column",
  "#/activity": ".feed li",
  "#/lineage": ".box",
  "#/nodes/wiki-large": ".drawing .mark",
  "#/search": "table",
  "#/diff?from=wiki-large&to=summarizer": "tr.changed",
  "#/try?from=wiki-large": ".verdict",
};

async function tour(page, link) {
  await visit(page, link);
  for (const [address, selector] of Object.entries(VIEWS)) {
    await visit(page, address);
    await page.locator(`main ${selector}`).first().waitFor({ state: "attached" });
    assert.equal(await page.locator(".failure").count(), 0, address);
  }
  await press(page, "button", "Sign out");
  await sees(page, "You have signed out");
}

/** Passes on what lies under the prefix, and notes any other path in `strays`. */
async function startProxy(t, strays) {
  const proxy = createServer((asked, reply) => {
    const { method, headers, url } = asked;
    if (!url.startsWith(`${PREFIX}/`)) {
      strays.push(url);
      return reply.writeHead(404).end();
    }
    const onward = request(example.url + url.slice(PREFIX.length), { method, headers }, (answer) =>
      answer.pipe(reply.writeHead(answer.statusCode, answer.headers)),
    );
    asked.pipe(onward.on("error", () => reply.destroy()));
    reply.on("close", () => reply.writableFinished || onward.destroy());
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  t.after(() => proxy.close().closeAllConnections());
  return `http://127.0.0.1:${proxy.address().port}${PREFIX}`;
}

browsersTest(
  "each view works through a proxy with a path prefix",
  async (page, t) => {
    const strays = [];
    const url = await startProxy(t, strays);
    await tour(page, example.link().replace(example.url, url));
    assert.deepEqual(strays, []);
  },
  { signedIn: false },
);

pageTest(
  "each view works over HTTPS",
  async (page, t) => {
    const directory = mkdtempSync(`${tmpdir()}/expid-tls.`);
    t.after(() => rmSync(directory, { recursive: true }));
    const [cert, key] = [`${directory}/cert.pem`, `${directory}/key.pem`];
    const words =
      "req -x509 -newkey rsa:2048 -nodes -subj /CN=expid -addext subjectAltName=IP:127.0.0.1";
    execFileSync("openssl", [...words.split(" "), "-out", cert, "-keyout", key], { stdio: "pipe" });
    const tls = ["--tls-cert", cert, "--tls-key", key];
    const service = await freshService(t, ["--database", example.database, ...tls]);
    const link = service.link(undefined, { EXPID_CA_FILE: cert });
    assert.match(link, /^https:/);
    await tour(page, link);
  },
  { signedIn: false, ignoreHTTPSErrors: true },
);
