// Tables of what was made for a node.
import { nameDialog, pinButton } from "./actions.js";
import { mayWrite } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, clip, measure, progressText } from "../lib/format.js";
import { badge, iconButton, nodeLink, nothing, row, table, uriText, when } from "./parts.js";

export const metricNames = (results) => [
  ...new Set(results.flatMap((result) => Object.keys(result.metrics))),
];
export const metricOf = (result, name) =>
  Object.hasOwn(result.metrics, name) ? result.metrics[name] : undefined;

export const marks = (result) =>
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
      areCheckpoints &&
        iconButton("tag", "Name it", () => nameDialog(result, progressText(result))),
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
