// The columns of a search's table: the fields that differ among the results.
import { h } from "../lib/dom.js";
import { differing, differingElsewhere, fieldsOf } from "../lib/fields.js";
import { amountOf, budgetText, clip, measure } from "../lib/format.js";
import { labelAll, subjectOf } from "../lib/labels.js";
import {
  badge,
  fieldCode,
  kindIcon,
  nodeLink,
  stateBadge,
  tagLinks,
  valueCode,
  when,
} from "./parts.js";
import { metricNames, metricOf } from "./results.js";

const MOST_FIELDS = 30;

// A column is `{key, title, value(node), cell(node)}`. It sorts by `value`.
const column = (key, title, value, show = (each) => each) => ({
  key,
  title,
  value,
  cell: (node) => show(value(node), node) ?? "",
});

function nameColumn(nodes) {
  const nameOf = (node) => node.names[0] ?? subjectOf(nodes, node.id).names[0];
  return column("name", "Name", nameOf, (name, node) => {
    const anchor = nodeLink(node.id, name);
    anchor.classList.toggle("bare", !name);
    return h(
      "span.facts",
      kindIcon(node.kind),
      anchor,
      node.invalid && !node.state && badge("invalidated", "bad"),
      tagLinks(node),
    );
  });
}

function fieldColumns(items, nodes, varying) {
  const configs = new Map(items.map((node) => [node, fieldsOf(subjectOf(nodes, node.id))]));
  const all = [...configs.values()];
  const pointers = [...differing(all), ...differingElsewhere(all, varying)];
  const shown = pointers.length ? pointers : [...configs.get(items[0]).keys()].slice(0, 6);
  const fieldColumn = (pointer) =>
    column(
      pointer,
      fieldCode(pointer),
      (node) => configs.get(node).get(pointer),
      (value) => (value !== undefined && valueCode(value)) || "",
    );
  return {
    columns: shown.slice(0, MOST_FIELDS).map(fieldColumn),
    omitted: Math.max(0, shown.length - MOST_FIELDS),
  };
}

function parentColumns(items, nodes) {
  const parentsOf = (node) => new Map(Object.entries(subjectOf(nodes, node.id).parents));
  const roles = differing(items.map(parentsOf));
  const labels = labelAll(nodes.values());
  const parentColumn = (role) =>
    column(
      `parents.${role}`,
      role,
      (node) => labels.get(parentsOf(node).get(role)),
      (label, node) => label && nodeLink(parentsOf(node).get(role), label),
    );
  return roles.map(parentColumn);
}

function resultColumns(items) {
  const budgetOf = (node) =>
    node.checkpoint?.budget ?? (node.kind === "run" ? node.config : undefined);
  const recordOf = (node) => node.checkpoint ?? node.output;
  const metrics = metricNames(items.flatMap((node) => recordOf(node) ?? []));
  const metricColumn = (name) =>
    column(
      `metrics.${name}`,
      clip(name, 40),
      (node) => recordOf(node) && metricOf(recordOf(node), name),
      (value) => h("code", measure(value)),
    );
  return [
    column(
      "state",
      "State",
      (node) => node.state,
      (state) => state && stateBadge(state),
    ),
    ...metrics.map(metricColumn),
    column("epoch", "Epoch", (node) => node.checkpoint?.epoch ?? undefined),
    column("step", "Step", (node) => node.checkpoint?.step ?? undefined),
    column(
      "budget",
      "Budget",
      (node) => budgetOf(node) && amountOf(budgetOf(node)),
      (amount, node) => amount && budgetText(budgetOf(node)),
    ),
  ].filter(({ value }) => items.some((node) => value(node) !== undefined));
}

/** `nodes` has the items, their models and their parents. `varying` are the columns of GET /v1/fields
 * for all the results, loaded or not. `omitted` counts the fields left out. */
export function columnsFor(items, nodes, varying) {
  const fields = fieldColumns(items, nodes, varying);
  const columns = [
    nameColumn(nodes),
    ...resultColumns(items),
    ...fields.columns,
    ...parentColumns(items, nodes),
    column(
      "author",
      "By",
      (node) => node.author,
      (author) => h("span.muted", author),
    ),
    column("created", "Made", (node) => node.created, when),
  ];
  return { columns, omitted: fields.omitted };
}

/** Numbers come before other values, and what is absent comes last in either direction. */
export function sorted(items, { value }, direction) {
  const rank = (each) => (each === undefined ? 2 : typeof each === "number" ? 0 : 1);
  const compare = (a, b) =>
    rank(a)
      ? JSON.stringify(a ?? "").localeCompare(JSON.stringify(b ?? ""), "en", { numeric: true })
      : a - b;
  return items.toSorted(
    (a, b) => rank(value(a)) - rank(value(b)) || direction * compare(value(a), value(b)),
  );
}
