import { activity } from "../widgets/activity.js";
import { go, link, refresh } from "../lib/address.js";
import { get, getAll } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { amountOf, budgetText, count, duration, unitOf } from "../lib/format.js";
import { labelEach, lookUp, subjectOf } from "../lib/labels.js";
import {
  card,
  command,
  heading,
  kindIcon,
  load,
  nodeLink,
  nothing,
  segments,
  state,
} from "../widgets/parts.js";
import { charts, tiles } from "../widgets/trends.js";

const RANGES = new Map([
  ["day", { text: "24 hours", query: { interval: "hour", periods: 24 } }],
  ["month", { text: "30 days", query: { interval: "day", periods: 30 } }],
  ["year", { text: "A year", query: { interval: "week", periods: 52 } }],
]);
const MOST_CLAIMS = 7;

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const latestEvents = () => get("events", { order: "newest", limit: 100 });

function welcome() {
  const step = (text, line) => h("li", h("p", text), command(line));
  return h(
    "div.card.welcome",
    state(
      "model",
      "Nothing is registered yet",
      "Register an experiment, and it appears here at once.",
    ),
    h(
      "ol",
      step(
        "Register a config. The answer is to start, resume or wait, or that it is done.",
        'expid register --content-id "$(expid hash data/)" model.yaml',
      ),
      step(
        "Record each checkpoint, under the run's ID from that answer.",
        "expid checkpoint RUN --epoch 10 --uri s3://runs/10 --metric loss=1.9",
      ),
      step(
        "Raise the epochs and register again, to be told where to resume.",
        'expid register --content-id "$(expid hash data/)" model.yaml',
      ),
    ),
    h(
      "p.muted",
      "Or ",
      h("a", { href: link("try") }, "try a config"),
      " first, which stores nothing.",
    ),
  );
}

/** A bar for an attempt's progress: the part that it resumed from, and the part that it has
 * trained. */
async function progress(claim, run) {
  const unit = run.kind === "run" && unitOf(run.config);
  if (!unit) return null;
  const [{ items }, from] = await Promise.all([
    getAll(`runs/${run.id}/checkpoints`, {}, 3000),
    claim.from && get(`checkpoints/${claim.from}`),
  ]);
  const reused = from?.[unit] ?? 0;
  const reached = Math.max(
    reused,
    ...items.filter((item) => item.claim === claim.id).map((item) => item[unit]),
  );
  const width = (amount) => ({ style: { width: `${(100 * amount) / amountOf(run.config)}%` } });
  return h(
    "div.progress",
    h(
      "div.meter",
      { title: `Resumed from ${unit} ${count(reused)}` },
      h("i.reused", width(reused)),
      h("i", width(reached - reused)),
    ),
    h("span.muted", `${count(reached)} of ${budgetText(run.config)}`),
  );
}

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

/** Calls `update` after each change, and twice a minute, since a claim expires without an event. */
async function follow(cursor, update, lamp, signal) {
  while (!signal.aborted) {
    await pause(1000);
    // A browser has only six connections to a server, so hidden tabs must not hold them.
    if (document.hidden) continue;
    try {
      if (!lamp.matches(".off")) await get("events", { cursor, wait: 30, limit: 1 }, signal);
      signal.throwIfAborted();
      const events = await latestEvents();
      cursor = events.cursor;
      await update(events);
      lamp.classList.remove("off");
      lamp.textContent = "Live";
    } catch {
      if (signal.aborted) return;
      lamp.classList.add("off");
      lamp.textContent = "Reconnecting";
      await pause(2000);
    }
  }
}

export async function overviewView({ query, signal }) {
  const range = RANGES.has(query.get("range")) ? query.get("range") : "month";
  const lamp = h("span.lamp", { role: "status" }, "Live");
  const isEmpty = async () => !(await get("nodes", { limit: 1 })).items.length;
  const [events, wasEmpty] = await Promise.all([latestEvents(), isEmpty()]);
  if (wasEmpty) {
    follow(events.cursor, async () => (await isEmpty()) || refresh(), lamp, signal);
    return [heading("Overview", null, lamp), welcome()];
  }

  const [figures, claims, feed] = [h("div.stack"), h("div"), h("div")];
  const update = (latest) =>
    Promise.all([
      load(figures, () =>
        get("stats", RANGES.get(range).query).then((stats) => [tiles(stats), charts(stats)]),
      ),
      load(claims, training),
      load(feed, () => activity(latest, MOST_CLAIMS + 1)),
    ]);
  update(events);
  follow(events.cursor, update, lamp, signal);

  const ranges = [...RANGES].map(([name, { text }]) => [name, text]);
  return [
    heading(
      "Overview",
      null,
      lamp,
      segments("Time", ranges, range, (name) => go(link("overview", null, { range: name }))),
    ),
    figures,
    h("div.columns", card("Training now", claims), card("Recent activity", feed)),
  ];
}
