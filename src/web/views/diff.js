// Two nodes side by side.
import { go, link } from "../lib/address.js";
import { getNode, send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { equivalenceTool } from "../widgets/equivalences.js";
import { flatten } from "../lib/fields.js";
import { count, plural } from "../lib/format.js";
import { fullLabel, labelAll, lookUp, subjectOf } from "../lib/labels.js";
import {
  badge,
  card,
  fieldCode,
  heading,
  kindIcon,
  linkButton,
  nodeLink,
  optional,
  row,
  segments,
  state,
  table,
  valueCode,
} from "../widgets/parts.js";
import { codeCard } from "../widgets/provenance.js";

/** A table of `changes`, as the service returns them; a row marked `same` is an equal field.
 * `nodes` supplies the names of parents. */
export function changeTable(head, changes, nodes) {
  function rowOf({ pointer, same, ...sides }) {
    function cell(side) {
      const [value, usual] = [sides[side], sides[`${side}_default`]];
      if (usual !== undefined) return [valueCode(usual), " ", badge("default")];
      return pointer.startsWith("/parents/") && value
        ? nodeLink(value, nodes?.get(value)?.names[0])
        : valueCode(value);
    }
    const element = row(fieldCode(pointer), cell("from"), cell("to"));
    element.classList.toggle("changed", !same);
    return element;
  }
  return h("div.changes", table(["Field", ...head], changes, rowOf, 200));
}

/** The fields of the two configs that are equal, as pointers into a request. */
function agreements(left, right) {
  const prefix =
    left.kind === "model"
      ? "/model"
      : ["corpus", "preprocessed", "encoded"].includes(left.kind)
        ? "/corpus"
        : "/config";
  const [ours, theirs] = [left, right].map((node) => flatten(node.config, prefix));
  const isSame = ([pointer, value]) =>
    left.kind === right.kind && JSON.stringify(value) === JSON.stringify(theirs.get(pointer));
  return [...ours]
    .filter(isSame)
    .map(([pointer, value]) => ({ pointer, from: value, to: value, same: true }));
}

export async function diffView({ query }) {
  const [from, to, show] = ["from", "to", "show"].map((name) => query.get(name));
  if (!from || !to)
    return h(
      "div.card",
      state(
        "compare",
        "Nothing to compare",
        "Pick two results of a search.",
        linkButton("search", "Search", link("search")),
      ),
    );
  const pair = await Promise.all([from, to].map(getNode));
  const [nodes, { stage, changes, total }] = await Promise.all([
    lookUp(pair.map((node) => node.id)),
    send("POST", "diff", { from: pair[0].id, to: pair[1].id }),
  ]);
  const labels = labelAll(nodes.values());
  const subjects = pair.map((node) => subjectOf(nodes, node.id));
  const side = (node) =>
    h("span.facts", kindIcon(node.kind), nodeLink(node.id, fullLabel(nodes, labels, node.id)));

  const rows = [...changes, ...(show === "all" ? agreements(...subjects) : [])].sort((a, b) =>
    a.pointer.localeCompare(b.pointer),
  );
  const choice = segments(
    "Fields",
    [
      ["changes", "Differences"],
      ["all", "All fields"],
    ],
    show ?? "changes",
    (value) => go(link("diff", null, { from, to, show: value })),
  );
  const body = rows.length
    ? changeTable(
        pair.map(side),
        rows,
        await lookUp(subjects.flatMap((node) => Object.values(node.parents))),
      )
    : state("check", "No differences", "Both have the same config and the same origins.");
  return [
    heading(
      "Compare",
      stage && `They first differ at the ${stage} stage.`,
      await equivalenceTool(subjects),
      linkButton("compare", "Swap", link("diff", null, { from: to, to: from, show })),
    ),
    card(
      plural(total, "difference"),
      body,
      total > changes.length &&
        h("span.muted", `Only the first ${count(changes.length)} are listed.`),
      choice,
    ),
    optional(() => codeCard(pair)),
  ];
}
