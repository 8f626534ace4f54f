import { activity } from "../widgets/activity.js";
import { go, link } from "../lib/address.js";
import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { duration } from "../lib/format.js";
import { labelEach, lookUp, subjectOf } from "../lib/labels.js";
import { lamp, live } from "../widgets/live.js";
import { card, heading, kindIcon, nodeLink, nothing, segments } from "../widgets/parts.js";
import { progress } from "../widgets/progress.js";
import { charts, tiles } from "../widgets/trends.js";
import { welcome } from "../widgets/welcome.js";

const RANGES = new Map([
  ["day", { text: "24 hours", query: { interval: "hour", periods: 24 } }],
  ["month", { text: "30 days", query: { interval: "day", periods: 30 } }],
  ["year", { text: "A year", query: { interval: "week", periods: 52 } }],
]);
const MOST_CLAIMS = 7;

async function training() {
  const { items, next } = await get("claims", { live: true, limit: MOST_CLAIMS });
  if (!items.length) return nothing("Nothing holds a claim now.");
  const nodes = await lookUp(items.map((claim) => claim.node));
  const labels = await labelEach(nodes.values());
  const entry = async (claim) => {
    const subject = subjectOf(nodes, claim.node);
    return h(
      "li",
      kindIcon(subject.kind),
      h(
        "div",
        nodeLink(claim.node, labels.get(subject.id)),
        h(
          "p.muted.line",
          `${claim.author} on ${claim.holder} · ${duration(Date.now() - new Date(claim.created))}`,
        ),
      ),
      await progress(claim, nodes.get(claim.node)),
    );
  };
  const all = link("search", null, { kind: "run", state: "running" });
  return [
    h("ul.entries", await Promise.all(items.map(entry))),
    next && h("a.more", { href: all }, "Show all"),
  ];
}

export async function overviewView({ query }) {
  const range = RANGES.has(query.get("range")) ? query.get("range") : "month";
  const figures = live(async () => {
    const stats = await get("stats", RANGES.get(range).query);
    return h("div.stack", tiles(stats), charts(stats));
  });
  const claims = live(training);
  const feed = live(async () =>
    activity(await get("events", { order: "newest", limit: 100 }), MOST_CLAIMS + 1),
  );

  const ranges = [...RANGES].map(([name, { text }]) => [name, text]);
  return [
    heading(
      "Overview",
      null,
      lamp(),
      segments("Time", ranges, range, (name) => go(link("overview", null, { range: name }))),
    ),
    await welcome(),
    figures,
    h("div.columns", card("Training now", claims), card("Recent activity", feed)),
  ];
}
