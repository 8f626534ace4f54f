// The browsers, and the registry that examples/fill-dashboard fills.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { chromium } from "playwright-core";
// Later releases of Playwright send commands that Debian's Firefox does not know yet.
import { firefox } from "playwright-for-firefox-esr";
import { Service } from "./service.js";

// Firefox is to report to nobody and fetch nothing, so it may not even look a name up.
const QUIET_FIREFOX = {
  "app.normandy.enabled": false,
  "datareporting.healthreport.uploadEnabled": false,
  "datareporting.policy.dataSubmissionEnabled": false,
  "datareporting.usage.uploadEnabled": false,
  "network.captive-portal-service.enabled": false,
  "network.connectivity-service.enabled": false,
  "network.dns.disabled": true,
  "network.proxy.type": 0,
  "toolkit.telemetry.enabled": false,
  "toolkit.telemetry.unified": false,
};
const LAUNCHERS = {
  Chromium: () => chromium.launch({ executablePath: process.env.CHROMIUM }),
  // This channel drives an ordinary Firefox, over WebDriver BiDi.
  Firefox: () =>
    firefox.launch({
      channel: "moz-firefox",
      executablePath: process.env.FIREFOX,
      firefoxUserPrefs: QUIET_FIREFOX,
    }),
};
const browsers = {};
const closeBrowsers = () => Object.values(browsers).map(async (each) => (await each).close());

export const example = await Service.start();
after(() => Promise.all([...closeBrowsers(), example.stop()]));
try {
  example.run(`${process.env.EXPID_SOURCE}/examples/fill-dashboard`, [example.database]);
  await example.awaitIndex();
} catch (error) {
  await example.stop();
  throw error;
}

/** Waits until nothing on the page is loading. */
export async function settled(page) {
  await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => setTimeout(done))));
  await page.locator("[aria-busy=true]").first().waitFor({ state: "detached" });
  await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => setTimeout(done))));
}

export async function visit(page, address) {
  await page.goto(address.startsWith("#") ? new URL(address, page.url()).href : address);
  await settled(page);
}

export async function press(page, role, name) {
  await page.getByRole(role, { name, exact: true }).first().click();
  await settled(page);
}

export async function back(page) {
  await page.evaluate(
    () =>
      new Promise((done) => {
        addEventListener("popstate", () => done(), { once: true });
        history.back();
      }),
  );
  await settled(page);
}

export const sees = (within, text) => within.getByText(text).first().waitFor();
export const section = (page, name) => page.getByRole("region", { name, exact: true });
export const texts = (within, selector) => within.locator(selector).allTextContents();

/**
 * A test with a page of its own, signed in to the example. It fails on any error in the console and
 * any request to elsewhere. `refusals` matches the failed requests that it means to cause.
 */
export function pageTest(
  name,
  run,
  { browser = "Chromium", refusals, signedIn = true, ...options } = {},
) {
  test(name, async (t) => {
    const context = await (
      await (browsers[browser] ??= LAUNCHERS[browser]())
    ).newContext({
      viewport: { width: 1440, height: 900 },
      ...options,
    });
    t.after(() => context.close());
    context.setDefaultTimeout(30_000);
    const faults = [];
    context.on("weberror", (error) => faults.push(error.error().stack));
    context.on(
      "request",
      (request) => new URL(request.url()).hostname === "127.0.0.1" || faults.push(request.url()),
    );
    context.on("console", (message) => {
      const isMeant =
        message.text().startsWith("Failed to load resource") && refusals?.test(message.text());
      if (["error", "warning"].includes(message.type()) && !isMeant)
        faults.push(`${message.text()} at ${message.location().url}`);
    });
    const page = await context.newPage();
    if (signedIn) await visit(page, example.link());
    try {
      await run(page, t);
    } finally {
      await context.close();
      assert.deepEqual(faults, []);
    }
  });
}

/** The same test in each browser. */
export function browsersTest(name, run, options) {
  for (const browser of Object.keys(LAUNCHERS))
    pageTest(`${name}, in ${browser}`, run, { ...options, browser });
}

/** A server for one test: an empty registry, unless the `options` of `expid serve` name a database. */
export async function freshService(t, options) {
  const service = await Service.start(options);
  t.after(() => service.stop());
  return service;
}
