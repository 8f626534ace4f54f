// Tables of what was made for a node, and of the attempts to make it.
import { nameDialog, pinButton } from "./actions.js";
import { mayWrite } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { budgetText, bytes, clip, duration, measure, progressText } from "../lib/format.js";
import { badge, iconButton, nodeLink, nothing, row, table, uriText, when } from "./parts.js";

const OUTCOME_TONES = {
  running: "accent",
  finished: "good",
  stopped_early: "good",
  failed: "bad",
  invalidated: "bad",
};

export const metricNames = (results) => [
  ...new Set(results.flatMap((result) => Object.keys(result.metrics))),
];
export const metricOf = (result, name) =>
  Object.hasOwn(result.metrics, name) ? result.metrics[name] : undefined;

const marks = (result) =>
  h(
    "span.facts",
    result.names?.map((name) => badge(name, "accent")),
    result.invalid && badge("invalid", "bad"),
    result.missing && badge("missing", "warn"),
    result.final && badge("final", "good"),
    result.best && badge("best", "good"),
    result.intermediate && badge("intermediate"),
    result.withheld && badge("withheld", "warn"),
    result.pending && badge("inputs pending", "warn"),
    result.input_set && badge(`inputs ${result.input_set.slice(0, 8)}`),
    result.resumable === false && badge("weights only"),
    result.pinned && !mayWrite() && badge("pinned"),
  );

/** Checkpoints or outputs, newest first. The row of `chosen` is marked, and never folded away. */
export function resultTable(results, chosen) {
  if (!results.length) return nothing("None has been recorded.");
  const newest = results.toReversed();
  const areCheckpoints = "run" in results[0];
  const metrics = metricNames(results);
  function rowOf(result) {
    const tools = [
      pinButton(result),
      areCheckpoints && iconButton("tag", "Name it", () => nameDialog(result)),
    ];
    const element = row(
      areCheckpoints && nodeLink(result.id, progressText(result)),
      ...metrics.map((name) => h("code", measure(metricOf(result, name)))),
      [uriText(result.uri), marks(result)],
      result.bytes === null ? "" : h("span.muted", bytes(result.bytes)),
      when(result.created),
      mayWrite() && h("span.tools", tools),
    );
    element.classList.toggle("chosen", result.id === chosen);
    return element;
  }
  const head = [
    areCheckpoints && "Position",
    ...metrics.map((name) => clip(name, 24)),
    "Location",
    "Size",
    "Made",
    mayWrite() && h("span.unseen", "Actions"),
  ];
  return table(
    head,
    newest,
    rowOf,
    Math.max(10, 1 + newest.findIndex((result) => result.id === chosen)),
  );
}

/** `runs` is a Map from ID to run, or null for a stage. */
export function attemptTable(claims, runs) {
  if (!claims.length) return nothing("Nobody has claimed it.");
  function rowOf(claim) {
    const outcome = claim.live ? "running" : (claim.outcome ?? "expired");
    const end = claim.live ? Date.now() : new Date(claim.ended ?? claim.expires);
    return row(
      [h("b.clipped", { title: claim.holder }, claim.holder), h("span.muted", ` ${claim.author}`)],
      Boolean(runs) && (runs.has(claim.node) ? budgetText(runs.get(claim.node).budget) : ""),
      [
        badge(outcome.replace("_", " "), OUTCOME_TONES[outcome] ?? "warn"),
        " ",
        h("span.muted.clipped", { title: claim.detail }, claim.detail),
      ],
      duration(end - new Date(claim.created)),
      when(claim.created),
    );
  }
  return table(
    ["Holder", runs && "Budget", "Outcome", "Lasted", "Began"],
    claims.toReversed(),
    rowOf,
    10,
  );
}
