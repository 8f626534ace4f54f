// What to call a node: its name, or else what sets it apart from the nodes beside it.
import { get, getAll } from "./api.js";
import { flatten, shortNames, distinguishing, valueText } from "./fields.js";
import { budgetText, clip, positionText, rounded, shortDigest, shortId } from "./format.js";

/** How many siblings a label is chosen against. */
const SIBLINGS = 100;
export const STAGES = ["corpus", "preprocessed", "encoded", "model", "run"];

/** Runs and checkpoints are shown as parts of their model. */
export const isPart = (node) => node.kind === "run" || node.kind === "checkpoint";

/** One field of a label. A list of strings, such as a pipeline's steps, is shown without the
 * field's name. */
function term(name, value) {
  if (typeof value === "number" && rounded(value) !== String(value))
    return `${clip(name, 40)}≈${rounded(value)}`;
  const isWords =
    Array.isArray(value) && value.length > 0 && value.every((item) => typeof item === "string");
  return isWords
    ? value.map(valueText).join(" + ")
    : `${clip(name, 40)}=${clip(valueText(value), 40)}`;
}

function describe(node, config, pointers) {
  if (node.kind === "corpus") return shortDigest(node.config.content_id);
  if (node.kind === "run") return budgetText(node.config);
  if (node.kind === "checkpoint") return positionText(node.config);
  const own = pointers.filter((pointer) => config.has(pointer));
  const shown = own.length ? own : [...config.keys()].slice(0, 2);
  const terms = shortNames(shown).map((name, i) => term(name, config.get(shown[i])));
  return (
    terms.join(" ") ||
    (["preprocessed", "encoded"].includes(node.kind) ? "no settings" : shortId(node.id))
  );
}

/** A Map from ID to label. Each label shows how its node differs from the others of its kind. */
export function labelAll(nodes) {
  const labels = new Map();
  for (const peers of Map.groupBy(nodes, (node) => node.kind).values()) {
    const configs = peers.map((node) => flatten(node.config));
    const pointers = isPart(peers[0]) ? [] : distinguishing(configs);
    peers.forEach((node, i) =>
      labels.set(node.id, node.names?.[0] ?? clip(describe(node, configs[i], pointers), 120)),
    );
  }
  return labels;
}

/** Like labelAll, but compares each model with its stored siblings, so that it has the same label
 * on every page. */
export async function labelEach(nodes) {
  const all = [...nodes];
  const unnamed = all.filter((node) => node.kind === "model" && !node.names.length);
  // Lists descendants, because a search would wait for the index to catch up after a large sweep.
  async function amongSiblings([parent, models]) {
    const { items } = await get(`nodes/${parent}/descendants`, {
      kind: "model",
      depth: 1,
      limit: SIBLINGS,
    });
    return [...labelAll([...items, ...models])];
  }
  const families = await Promise.all(
    [...Map.groupBy(unnamed, (model) => model.parents.encoded)].map(amongSiblings),
  );
  return new Map([...labelAll(all), ...families.flat()]);
}

/** `{items, total}`: the newest members of the family that a search's `filter` finds. */
export const newest = (filter) =>
  get("nodes", { ...filter, order: "newest", count: true, limit: SIBLINGS });

/** A node's label, with its model's if it is a run or a checkpoint without a name. */
export function fullLabel(nodes, labels, id) {
  const [node, subject] = [nodes.get(id), subjectOf(nodes, id)];
  return subject && subject !== node && !node.names.length
    ? `${labels.get(id)} of ${labels.get(subject.id)}`
    : labels.get(id);
}

/** For a run or a checkpoint, its model among `nodes`. For any other node, the node itself. */
export function subjectOf(nodes, id) {
  const node = nodes.get(id);
  return node && isPart(node) ? subjectOf(nodes, node.parents.run ?? node.parents.model) : node;
}

/** Fetches these nodes into a Map from ID to node. For a run or a checkpoint, also fetches its
 * parents up to the model. */
export async function lookUp(ids, nodes = new Map()) {
  const wanted = [...new Set(ids)].filter((id) => id && !nodes.has(id));
  const batches = Map.groupBy(wanted, (id, i) => Math.floor(i / 100));
  const pages = await Promise.all(
    [...batches.values()].map((batch) =>
      getAll("nodes", { ids: batch.join(), defaults: true }, 101),
    ),
  );
  const found = pages.flatMap((page) => page.items);
  for (const node of found) nodes.set(node.id, node);
  const above = found.filter(isPart).map((node) => node.parents.run ?? node.parents.model);
  return above.length ? lookUp(above, nodes) : nodes;
}

/** `{nodes, labels}` for these IDs, as lookUp and labelEach give them. */
export async function labelsFor(ids) {
  const nodes = await lookUp(ids);
  return { nodes, labels: await labelEach(nodes.values()) };
}

/** The stages above a model or a stage, from its corpus down, among `nodes`. */
export function stagesAbove(nodes, node) {
  const roles = STAGES.slice(0, Math.max(0, STAGES.indexOf(node.kind)));
  const parent = nodes.get(node.parents[roles.findLast((role) => role in node.parents)]);
  return parent ? [...stagesAbove(nodes, parent), parent] : [];
}

export const byId = (items) => new Map(items.map((item) => [item.id, item]));
