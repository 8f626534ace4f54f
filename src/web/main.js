// Shows the view that the address names. A view is a function from an address to its elements.
import { currentAddress } from "./lib/address.js";
import { beginVisit, redeem, Refusal, session } from "./lib/api.js";
import { showBar } from "./widgets/bar.js";
import { compareView } from "./views/compare.js";
import { diffView } from "./views/diff.js";
import { fill } from "./lib/dom.js";
import { lineageView } from "./views/lineage.js";
import { nodeView } from "./views/node.js";
import { overviewView } from "./views/overview.js";
import { load } from "./widgets/parts.js";
import { resultsView } from "./views/results.js";
import { searchView } from "./views/search.js";
import { signInView } from "./views/signin.js";
import { tryView } from "./views/try.js";

const VIEWS = new Map([
  ["", resultsView],
  ["results", resultsView],
  ["compare", compareView],
  ["overview", overviewView],
  ["lineage", lineageView],
  ["nodes", nodeView],
  ["search", searchView],
  ["diff", diffView],
  ["try", tryView],
]);

const main = document.querySelector("main");

/** Removes a ticket from the address and signs in with it. Returns the error, if that fails. */
async function takeTicket() {
  const ticket = /^#ticket=(.*)/.exec(location.hash)?.[1];
  if (ticket === undefined) return null;
  history.replaceState(null, "", "#/");
  return redeem(ticket).catch((error) => error);
}

function readAddress() {
  try {
    return currentAddress();
  } catch {
    return { view: "malformed" };
  }
}

async function render() {
  const signal = beginVisit();
  const trouble = await takeTicket();
  const address = readAddress();
  showBar(address.view || "results");
  if (!session()) return signInView(trouble);
  if (!VIEWS.has(address.view)) throw new Refusal(404, "The dashboard has no such page.");
  return VIEWS.get(address.view)({ ...address, signal });
}

async function show() {
  document.querySelector("dialog")?.close();
  await load(main, render);
  document.title = [main.querySelector("h1")?.textContent, "expid"].filter(Boolean).join(" · ");
}

addEventListener("refresh", show);
addEventListener("hashchange", () => {
  fill(main).focus();
  scrollTo(0, 0);
  show();
});
fill(main);
show();
