// What a model's page has that other nodes' pages lack: the timeline, and the verdict.
import { currentAddress, go, kept, link, refresh, remember } from "../lib/address.js";
import { get, getAll } from "../lib/api.js";
import { attemptTable } from "../widgets/attempts.js";
import { form, h } from "../lib/dom.js";
import { amountOf, budgetText, count, unitOf } from "../lib/format.js";
import { byId } from "../lib/labels.js";
import { button, card, debounced, load, nothing, select } from "../widgets/parts.js";
import { metricNames, resultTable } from "../widgets/results.js";
import { legend, timelinesOf } from "../widgets/timeline.js";
import { verdict } from "../widgets/verdict.js";

const MOST_CHECKPOINTS = 5000;

/** The budget to ask about at first: the one in the address, or that of the run in the address, or
 * else the longest. */
function firstBudget(query, runs, part) {
  const unit = ["epochs", "steps"].find((name) => query.get(name));
  if (unit) return { [unit]: Number(query.get(unit)) };
  const longest = runs.reduce(
    (a, b) => (amountOf(a.budget) >= amountOf(b.budget) ? a : b),
    runs[0],
  );
  return (
    (runs.find((run) => run.id === part?.id || run.id === part?.parents.run) ?? longest)?.budget ??
    {}
  );
}

function asker(model, budget, onAnswer) {
  const answer = h("div.answer", { "aria-live": "polite" });
  const ask = () =>
    load(answer, async () => {
      if (!amount.checkValidity()) return nothing("A budget is a number above 0.");
      const asked = amount.value ? { [unit.value]: amount.valueAsNumber } : {};
      const next = await get(`models/${model.id}/resume`, { ...asked, inputs: "any" });
      onAnswer(asked, next);
      return verdict(next);
    });
  const change = () => {
    remember({ epochs: null, steps: null, [unit.value]: amount.value });
    ask();
  };
  const amount = h("input", {
    type: "number",
    min: 1e-9,
    step: "any",
    value: amountOf(budget),
    placeholder: "none",
    "aria-label": "Budget",
    oninput: debounced(change, 120),
  });
  const unit = select("Unit", ["epochs", "steps"], `${unitOf(budget)}s`, change);
  ask();
  return h(
    "div.asker",
    form("form", change, h("h3", "What if I launch it for"), h("div.inline", amount, unit)),
    answer,
  );
}

/** The newest checkpoints, oldest first, with the one that the address names; and, if there are
 * others, the offer to show `older` ones. */
async function checkpointsOf(model, part) {
  const wanted = kept(`checkpoints ${model.id}`, { most: MOST_CHECKPOINTS }, "session");
  const path = `models/${model.id}/checkpoints`;
  const { items, next } = await getAll(path, { order: "newest" }, wanted.most);
  function showOlder() {
    wanted.most += MOST_CHECKPOINTS;
    refresh();
  }
  const older =
    next &&
    h(
      "div.inline",
      h("p.muted", `The newest ${count(items.length)} checkpoints are shown.`),
      button(null, "Show older ones", showOlder),
    );
  if (part?.kind === "checkpoint" && !items.some(({ id }) => id === part.id))
    items.push(await get(`checkpoints/${part.id}`));
  return { checkpoints: items.reverse(), older };
}

/** `part` is the run or checkpoint that the address names, if it does. Gives `{top, cards}`. */
export async function modelSections(model, part, query) {
  const [{ runs }, { checkpoints, older }, { items: claims }] = await Promise.all([
    get(`models/${model.id}/schedule`),
    checkpointsOf(model, part),
    getAll("claims", { node: model.id, order: "newest" }, 1000),
  ]);
  const metrics = metricNames(checkpoints);
  const view = {
    metric: query.get("metric") ?? metrics.find((name) => /loss/i.test(name)) ?? metrics[0],
    chosen: part?.id,
  };
  function change(changes) {
    Object.assign(view, changes);
    for (const each of timelines) each.redraw();
  }
  /** The page is about what its address names, so that a writer acts on what is marked. */
  function choose(chosen) {
    go(link("nodes", chosen, Object.fromEntries(currentAddress().query)));
  }
  function plot(metric) {
    remember({ metric });
    change({ metric });
  }

  const timelines = timelinesOf({ runs, checkpoints, claims }, view, choose);
  const runsById = byId(runs);
  const budgetOf = ({ node }) => (runsById.has(node) ? budgetText(runsById.get(node).budget) : "");
  const reasons = new Set(runs.map((run) => run.reason).filter(Boolean));
  const body = [
    timelines,
    h(
      "footer",
      legend(),
      [...reasons].map((reason) => h("p.muted", `Schedule: ${reason}.`)),
      older,
    ),
    asker(model, firstBudget(query, runs, part), (asked, { checkpoint }) =>
      change({ asked, offered: checkpoint?.id }),
    ),
  ];
  return {
    top: card("Timeline", body, metrics.length > 0 && select("Metric", metrics, view.metric, plot)),
    cards: [
      card(
        "Checkpoints",
        resultTable(checkpoints, view.chosen),
        h("span.muted", count(checkpoints.length)),
      ),
      card("Attempts", attemptTable(claims, budgetOf)),
    ],
  };
}
