// Shows the view that the address names. A view is a function from an address to its elements.
import { activityView, attemptsView, equivalencesView } from "./views/activity.js";
import { currentAddress, enter, forgetKept, kept, returnToHeld } from "./lib/address.js";
import { beginVisit, endedSession, redeem, Refusal, session } from "./lib/api.js";
import { showBar } from "./widgets/bar.js";
import { compareView } from "./views/compare.js";
import { diffView } from "./views/diff.js";
import { fill } from "./lib/dom.js";
import { lineageView } from "./views/lineage.js";
import { nodeView } from "./views/node.js";
import { overviewView } from "./views/overview.js";
import { until } from "./lib/patience.js";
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
  ["activity", activityView],
  ["attempts", attemptsView],
  ["equivalences", equivalencesView],
  ["lineage", lineageView],
  ["nodes", nodeView],
  ["search", searchView],
  ["diff", diffView],
  ["try", tryView],
]);

const main = document.querySelector("main");
let shownUnder; // the token of the session whose data is on the screen
let scroll = {};

function readAddress() {
  try {
    return currentAddress();
  } catch {
    return { view: "malformed" };
  }
}

async function render(address, why) {
  const signal = beginVisit();
  if (!session()) return signInView(why);
  if (!VIEWS.has(address.view)) throw new Refusal(404, "The dashboard has no such page.");
  return VIEWS.get(address.view)({ ...address, signal });
}

/** Scrolls to where the user was. The page keeps its old height until all its parts have loaded,
 * since a shorter page would pull the window up. */
async function holdScroll(isSameView) {
  const held = (scroll = kept("scroll", isSameView ? { ...scroll } : { top: 0, height: 0 }));
  Object.assign(main.style, { minHeight: `${held.height}px`, overflowAnchor: "none" });
  scrollTo(0, held.top);
  await until(() => !document.querySelector("[aria-busy=true]"));
  if (scroll === held) Object.assign(main.style, { minHeight: "", overflowAnchor: "" });
}

/** The ticket leaves the address before it is sent, so that it stays in no history. */
function signInByLink(ticket) {
  returnToHeld();
  const signIn = async () => show({ trouble: await redeem(ticket).catch((error) => error) });
  load(fill(main), signIn);
}

/** With `isSameView`, what is on the screen stays until its successor has loaded. */
function show({ isSameView, trouble }) {
  document.querySelector("dialog")?.close();
  Object.assign(scroll, { top: scrollY, height: main.offsetHeight });
  const ticket = /^#ticket=(.*)/.exec(location.hash)?.[1];
  if (ticket !== undefined) return signInByLink(ticket);

  const [before, now] = [shownUnder, session()?.token];
  shownUnder = now;
  if (before !== now) forgetKept();
  enter(session()?.name, endedSession()?.name);
  const stays = isSameView && before === now;
  if (!stays) fill(main).focus({ preventScroll: true });

  const address = readAddress();
  showBar(address.view || "results");
  load(main, () => render(address, { trouble, wasSignedIn: Boolean(before) }));
  holdScroll(stays);
}

/** A session may also end in another tab, by the clock, or while the browser has put this page aside. */
const checkSession = () => shownUnder !== session()?.token && show({});

new MutationObserver(() => {
  document.title = [main.querySelector("h1")?.textContent, "expid"].filter(Boolean).join(" · ");
}).observe(main, { childList: true });

history.scrollRestoration = "manual";
addEventListener("refresh", () => show({ isSameView: true }));
addEventListener("hashchange", () => show({}));
// A link to the present address replaces its entry with an unmarked one, and changes no hash.
addEventListener("popstate", () => history.state || enter(session()?.name));
addEventListener("storage", checkSession);
addEventListener("pageshow", (event) => event.persisted && checkSession());
setInterval(checkSession, 1000);
show({});
