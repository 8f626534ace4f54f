import { recentActivity } from "../widgets/activity.js";
import { go, link } from "../lib/address.js";
import { get } from "../lib/api.js";
import { attemptBadge, attemptReason } from "../widgets/attempts.js";
import { h } from "../lib/dom.js";
import { count, duration } from "../lib/format.js";
import { fullLabel, labelsFor, subjectOf } from "../lib/labels.js";
import { lamp, live } from "../widgets/live.js";
import { card, heading, kindIcon, nodeLink, nothing, segments, when } from "../widgets/parts.js";
import { progress } from "../widgets/progress.js";
import { charts, tiles } from "../widgets/trends.js";
import { welcome } from "../widgets/welcome.js";

const RANGES = new Map([
  ["day", { text: "24 hours", query: { interval: "hour", periods: 24 } }],
  ["month", { text: "30 days", query: { interval: "day", periods: 30 } }],
  ["year", { text: "A year", query: { interval: "week", periods: 52 } }],
]);
const MOST_CLAIMS = 7;
const MOST_TROUBLES = 5;

const allTime = () => get("stats", { interval: "month", periods: 1 });
const newestClaims = async (state, limit) =>
  (await get("claims", { state, order: "newest", limit })).items;
const showAll = (text, href) => h("a.more", { href }, text);

async function training() {
  const [items, { totals }] = await Promise.all([newestClaims("running", MOST_CLAIMS), allTime()]);
  if (!items.length) return nothing("Nothing holds a claim now.");
  const { nodes, labels } = await labelsFor(items.map((claim) => claim.node));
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
  const total = Math.max(items.length, totals.live_claims);
  return [
    h("ul.entries", await Promise.all(items.map(entry))),
    showAll(`${count(total)} running in all`, link("attempts", null, { state: "running" })),
  ];
}

/** The latest attempts that failed, or whose launchers fell silent. */
async function troubles() {
  const lists = await Promise.all(
    ["failed", "expired"].map((state) => newestClaims(state, MOST_TROUBLES)),
  );
  const endOf = (claim) => claim.ended ?? claim.expires;
  const claims = lists
    .flat()
    .sort((a, b) => endOf(b).localeCompare(endOf(a)))
    .slice(0, MOST_TROUBLES);
  if (!claims.length) return nothing("No attempt has failed or expired.");
  const { nodes, labels } = await labelsFor(claims.map((claim) => claim.node));
  const entry = (claim) =>
    h(
      "li",
      attemptBadge(claim),
      h("div", nodeLink(claim.node, fullLabel(nodes, labels, claim.node)), attemptReason(claim)),
      when(endOf(claim)),
    );
  return [h("ul.entries", claims.map(entry)), showAll("All attempts", link("attempts"))];
}

export async function overviewView({ query }) {
  const range = RANGES.has(query.get("range")) ? query.get("range") : "month";
  const figures = live(() => allTime().then(tiles));
  const trends = live(() => get("stats", RANGES.get(range).query).then(charts));
  const [claims, failures] = [live(training), live(troubles)];
  const feed = live(() => recentActivity(MOST_CLAIMS + 3));

  const ranges = [...RANGES].map(([name, { text }]) => [name, text]);
  return [
    heading("Overview", "The totals are of all time.", lamp()),
    await welcome(),
    figures,
    h(
      "header.heading",
      h("h2", "Over time"),
      segments("Time", ranges, range, (name) => go(link("overview", null, { range: name }))),
    ),
    trends,
    h(
      "div.columns",
      h("div.stack", card("Training now", claims), card("Failed or expired", failures)),
      card("Recent activity", [feed, showAll("All activity", link("activity"))]),
    ),
  ];
}
