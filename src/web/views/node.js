// The page of any node. A run or a checkpoint is shown on its model's page.
import { invalidateDialog, nameDialog, tagDialog, undoButton } from "../widgets/actions.js";
import { activity } from "../widgets/activity.js";
import { link } from "../lib/address.js";
import { get, getAll, getNode, mayWrite } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { flatten } from "../lib/fields.js";
import { count } from "../lib/format.js";
import { icon } from "../widgets/icons.js";
import {
  byId,
  isPart,
  fullLabel,
  labelAll,
  labelEach,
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
  fieldTable,
  idChip,
  kindIcon,
  lazy,
  linkButton,
  nodeLink,
  nothing,
  notice,
  row,
  table,
  tagLinks,
  when,
  wholeNumbers,
} from "../widgets/parts.js";
import { attemptTable, resultTable } from "../widgets/results.js";

/** The stages above the node, and then its other parents. */
async function origins(node) {
  const { items } = await get(`nodes/${node.id}/ancestors`, { depth: 3, limit: 200 });
  const nodes = await lookUp(
    items.map((item) => item.parents.model),
    byId(items),
  );
  const labels = labelAll(nodes.values());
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
  return h("nav.crumbs", { "aria-label": "Made from" }, stages.map(crumb), others.map(extra));
}

function header(node, label) {
  const tools = [
    linkButton("lineage", "Lineage", link("lineage", node.id)),
    node.kind === "model" && linkButton("flask", "Vary", link("try", null, { from: node.id })),
    mayWrite() && [
      button("pencil", "Name", () => nameDialog(node)),
      button("tag", "Tags", () => tagDialog(node)),
      button("ban", "Invalidate", () => invalidateDialog(node, label)),
    ],
  ];
  const facts = h(
    "p.facts",
    h("span.muted", node.kind),
    idChip(node.id),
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

function invalidationNotice(node, invalidation) {
  const where = invalidation.node !== node.id && [", at ", nodeLink(invalidation.node)];
  return notice(
    "bad",
    h(
      "p",
      h("b", "Invalidated"),
      ` by ${invalidation.author} `,
      when(invalidation.created),
      where,
      `: ${invalidation.reason}`,
    ),
    mayWrite() && undoButton(invalidation),
  );
}

/** Says which part of the model the address names. */
function partNotice(part) {
  const label = labelAll([{ ...part, names: [] }]).get(part.id);
  const tools = mayWrite() && [
    button(null, `Name the ${part.kind}`, () => nameDialog(part)),
    button(null, `Invalidate the ${part.kind}`, () => invalidateDialog(part, label)),
  ];
  return h(
    "div.card.part",
    kindIcon(part.kind),
    h(
      "p.facts",
      h("b", label),
      h("span.muted", part.kind),
      idChip(part.id),
      part.names.map((name) => badge(name, "accent")),
    ),
    h("div.tools", tools),
  );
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
    getAll("claims", { node: node.id }, 1000),
  ]);
  return {
    cards: [
      card("Outputs", resultTable(outputs.items)),
      claims.items.length > 0 && card("Attempts", attemptTable(claims.items, null)),
    ],
  };
}

async function history(node) {
  const events = await get("events", { node: node.id, order: "newest", limit: 1000 });
  return h("div.history", await activity(events, 100, node.id));
}

function sideCards(node) {
  const config = flatten(node.config);
  const taken = Object.entries(node.taken ?? {});
  const hashes = flatten({ ...node.facets, ...node.fingerprints });
  return [
    node.note && card("Note", h("p.note", node.note)),
    card(
      "Config",
      config.size ? fieldTable(config) : nothing("It is empty."),
      h("span.muted", "in the ID"),
    ),
    taken.length > 0 &&
      card("Cleared fields", fieldTable(taken), h("span.muted", "as first registered")),
    hashes.size > 0 && card("Facets and fingerprints", fieldTable(hashes)),
  ];
}

export async function nodeView({ id, query }) {
  const named = await getNode(id);
  const part = isPart(named) ? named : null;
  const node = part ? await getNode(subjectOf(await lookUp([part.id]), part.id).id) : named;
  const sections = node.kind === "model" ? modelSections(node, part, query) : stageSections(node);
  const [labels, crumbs, { top, cards }] = await Promise.all([
    labelEach([node]),
    origins(node),
    sections,
  ]);
  const invalidation = named.invalidation;
  return [
    crumbs,
    header(node, labels.get(node.id)),
    part && partNotice(part),
    invalidation && invalidationNotice(named, invalidation),
    top,
    h(
      "div.columns.uneven",
      h(
        "div.stack",
        cards,
        card(
          "Made from it",
          lazy(() => childList(node)),
        ),
        card(
          "History",
          lazy(() => history(node)),
        ),
      ),
      h("div.stack", sideCards(node)),
    ),
  ];
}
