// The browser, and the registry that examples/fill-dashboard fills.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { chromium } from "playwright-core";
import { Service } from "./service.js";

const browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
export const example = await Service.start();
after(() => Promise.all([browser.close(), example.stop()]));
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

export const sees = (within, text) => within.getByText(text).first().waitFor();
export const section = (page, name) => page.getByRole("region", { name, exact: true });
export const texts = (within, selector) => within.locator(selector).allTextContents();

/**
 * A test with a page of its own, signed in to the example. It fails on any error in the console and
 * any request to elsewhere. `refusals` matches the failed requests that it means to cause.
 */
export function pageTest(name, run, { refusals, signedIn = true, ...options } = {}) {
  test(name, async (t) => {
    const context = await browser.newContext({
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

/** An empty registry for one test. */
export async function freshService(t) {
  const service = await Service.start();
  t.after(() => service.stop());
  return service;
}
