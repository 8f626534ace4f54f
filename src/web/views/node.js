// The page of any node. That of a run or a checkpoint also shows its model, but the header, the note
// and the writer's tools are always those of the node that the address names.
import { nameDialog, pinButton, tagDialog } from "../widgets/actions.js";
import { eventList } from "../widgets/activity.js";
import { link } from "../lib/address.js";
import { get, getAll, getNode, mayWrite } from "../lib/api.js";
import { attemptTable } from "../widgets/attempts.js";
import { h } from "../lib/dom.js";
import { equivalentsCard } from "../widgets/equivalences.js";
import { flatten } from "../lib/fields.js";
import { basisText, bytes, count, measure } from "../lib/format.js";
import { icon } from "../widgets/icons.js";
import { invalidateDialog, invalidationNotice } from "../widgets/invalidation.js";
import {
  byId,
  isPart,
  fullLabel,
  labelAll,
  labelsFor,
  lookUp,
  newest,
  stagesAbove,
  subjectOf,
} from "../lib/labels.js";
import { modelSections } from "./model.js";
import {
  badge,
  button,
  card,
  factTable,
  fieldTable,
  idChips,
  kindIcon,
  lazy,
  linkButton,
  nodeLink,
  nothing,
  optional,
  row,
  table,
  tagLinks,
  uriText,
  when,
  wholeNumbers,
} from "../widgets/parts.js";
import { provenanceCard } from "../widgets/provenance.js";
import { marks, resultTable } from "../widgets/results.js";

/** The stages above the node, and then its other parents. With `label`, the node is a stage too. */
async function origins(node, label) {
  const { items } = await get(`nodes/${node.id}/ancestors`, { depth: 3, limit: 200 });
  const nodes = await lookUp(
    items.map((item) => item.parents.model),
    byId(items),
  );
  const labels = labelAll(nodes.values()).set(node.id, label);
  const stages = stagesAbove(nodes, node);
  const crumb = (stage, i) =>
    h(
      "span",
      i > 0 && icon("chevron"),
      kindIcon(stage.kind),
      nodeLink(stage.id, labels.get(stage.id)),
    );
  const extra = ([role, id]) => h("span.extra", role, nodeLink(id, fullLabel(nodes, labels, id)));
  const others = Object.entries(node.parents).filter(([, id]) => id !== stages.at(-1)?.id);
  return h(
    "nav.crumbs",
    { "aria-label": "Made from" },
    [...stages, ...(label ? [node] : [])].map(crumb),
    others.map(extra),
  );
}

function header(node, label) {
  const tools = [
    linkButton("lineage", "Lineage", link("lineage", node.id)),
    node.kind === "model" && linkButton("flask", "Vary", link("try", null, { from: node.id })),
    mayWrite() && [
      button("pencil", "Name", () => nameDialog(node, label)),
      button("tag", "Tags", () => tagDialog(node, label)),
      button("ban", "Invalidate", () => invalidateDialog(node, label)),
    ],
  ];
  const facts = h(
    "p.facts",
    h("span.muted", node.kind),
    idChips(node),
    h("span.muted", `profile ${node.rules}`),
    h("span.muted", `by ${node.author}, `, when(node.created)),
    node.names.slice(1).map((name) => badge(name, "accent")),
    tagLinks(node),
  );
  return h(
    "header.heading",
    h("div.titled", kindIcon(node.kind), h("div", h("h1", wholeNumbers(label)), facts)),
    h("div.tools", tools),
  );
}

/** Why a checkpoint may serve other budgets than its own, or why it may not. */
function sharingText({ budget_free, basis, budget_use }) {
  if (budget_free === false)
    return `No: the training uses its budget${budget_use ? `, at ${budget_use}` : ""}`;
  return budget_free && `Yes: ${basisText(basis ?? "declared")}`;
}

async function checkpointCard(id) {
  const it = await get(`checkpoints/${id}`);
  const { nodes, labels } = await labelsFor([it.from]);
  const metric = ([name, value]) =>
    h("span", h("span.muted", `${name} `), h("code", measure(value)));
  const metrics = Object.entries(it.metrics).map(metric);
  const facts = factTable([
    ["Location", uriText(it.uri)],
    ...it.copies.map((copy) => ["Copy", uriText(copy)]),
    ["Size", it.bytes === null ? "not recorded" : bytes(it.bytes)],
    ["Metrics", metrics.length > 0 && h("span.facts", metrics)],
    ["Resumed from", it.from && nodeLink(it.from, fullLabel(nodes, labels, it.from))],
    ["Other budgets", sharingText(it)],
  ]);
  return card("This checkpoint", facts, marks({ ...it, names: [] }), mayWrite() && pinButton(it));
}

async function childList(node) {
  const { items, total } = await newest({ built_on: node.id });
  if (!total) return nothing("Nothing has been made from it.");
  const labels = labelAll(items);
  const rowOf = (item) =>
    row(
      h(
        "span.facts",
        kindIcon(item.kind),
        nodeLink(item.id, labels.get(item.id)),
        item.invalid && badge("invalidated", "bad"),
      ),
      h("span.muted", item.kind),
      when(item.created),
    );
  const shown = items.slice(0, 8);
  return [
    table(null, shown, rowOf),
    total > shown.length &&
      h(
        "a.more",
        { href: link("search", null, { kind: "any", built_on: node.id }) },
        `Search all ${count(total)}`,
      ),
  ];
}

async function stageSections(node) {
  if (node.kind === "corpus") return { cards: [] };
  const [outputs, claims] = await Promise.all([
    getAll(`nodes/${node.id}/outputs`, {}, 1000),
    getAll("claims", { node: node.id, order: "newest" }, 1000),
  ]);
  return {
    cards: [
      card("Outputs", resultTable(outputs.items)),
      claims.items.length > 0 && card("Attempts", attemptTable(claims.items)),
    ],
  };
}

/** `named` is the node itself, or the run or checkpoint of it that the page is about. */
function sideCards(node, named) {
  const config = flatten(node.config);
  const taken = Object.entries(node.taken ?? {});
  const hashes = flatten({ ...node.facets, ...node.fingerprints });
  return [
    named.note && card("Note", h("p.note", named.note)),
    node !== named && node.note && card("The model's note", h("p.note", node.note)),
    card(
      "Config",
      config.size ? fieldTable(config) : nothing("It is empty."),
      h("span.muted", "in the ID"),
    ),
    taken.length > 0 &&
      card("Cleared fields", fieldTable(taken), h("span.muted", "as first registered")),
    optional(() => provenanceCard(named)),
    node.kind === "model" && optional(() => equivalentsCard(node)),
    hashes.size > 0 && card("Facets and fingerprints", fieldTable(hashes)),
  ];
}

export async function nodeView({ id, query }) {
  const named = await getNode(id);
  const part = isPart(named) ? named : null;
  const { nodes, labels } = await labelsFor([named.id]);
  const node = part ? await getNode(subjectOf(nodes, part.id).id) : named;
  const sections = node.kind === "model" ? modelSections(node, part, query) : stageSections(node);
  const [crumbs, warning, own, { top, cards }] = await Promise.all([
    origins(node, part && labels.get(node.id)),
    invalidationNotice(named),
    named.kind === "checkpoint" && checkpointCard(named.id),
    sections,
  ]);
  const history = async () => h("div.history", await eventList({ node: named.id }, node.id));
  return [
    crumbs,
    header(named, fullLabel(nodes, labels, named.id)),
    warning,
    own,
    top,
    h(
      "div.columns.uneven",
      h(
        "div.stack",
        cards,
        card(
          "Made from it",
          lazy(() => childList(named)),
        ),
        card("History", lazy(history)),
      ),
      h("div.stack", sideCards(node, named)),
    ),
  ];
}
