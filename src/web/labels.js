// What to call a node: its name, or else what sets it apart from the nodes beside it.
import { get, getAll } from "./api.js";
import { flatten, shortNames, telling, valueText } from "./fields.js";
import { budgetText, clip, positionText, shortId } from "./format.js";

export const STAGES = ["corpus", "preprocessed", "encoded", "model", "run"];

/** Runs and checkpoints are shown as parts of their model. */
export const isPart = (node) => node.kind === "run" || node.kind === "checkpoint";

function describe(node, config, pointers) {
  if (node.kind === "corpus")
    return node.config.content_id.replace(/([0-9a-f]{8})[0-9a-f]{24,}/, "$1");
  if (node.kind === "run") return budgetText(node.config);
  if (node.kind === "checkpoint") return positionText(node.config);
  const own = pointers.filter((pointer) => config.has(pointer));
  const shown = own.length ? own : [...config.keys()].slice(0, 2);
  const terms = shortNames(shown).map(
    (name, i) => `${clip(name, 40)}=${clip(valueText(config.get(shown[i])), 40)}`,
  );
  return terms.join(" ") || (node.kind === "preprocessed" ? "as it is" : shortId(node.id));
}

/** A Map from ID to label. Nodes of one kind are told from each other. */
export function labelAll(nodes) {
  const labels = new Map();
  for (const peers of Map.groupBy(nodes, (node) => node.kind).values()) {
    const configs = peers.map((node) => flatten(node.config));
    const pointers = isPart(peers[0]) ? [] : telling(configs);
    peers.forEach((node, i) =>
      labels.set(node.id, node.names?.[0] ?? clip(describe(node, configs[i], pointers), 120)),
    );
  }
  return labels;
}

/** Labels one node against some of its siblings. */
export async function labelOf(node) {
  const parent = node.parents.encoded ?? Object.values(node.parents)[0];
  const query = { kind: node.kind, depth: 1, limit: 60 };
  const siblings =
    parent && !node.names?.length ? (await get(`nodes/${parent}/descendants`, query)).items : [];
  return labelAll([...siblings, node]).get(node.id);
}

/** The node that stands for a run or a checkpoint, among `nodes`: its model. Any other is its own. */
export function subjectOf(nodes, id) {
  const node = nodes.get(id);
  return node && isPart(node) ? subjectOf(nodes, node.parents.run ?? node.parents.model) : node;
}

/** A Map from ID to node, of these nodes and, for runs and checkpoints, all up to their model. */
export async function lookUp(ids, nodes = new Map()) {
  const wanted = [...new Set(ids)].filter((id) => id && !nodes.has(id));
  const batches = Map.groupBy(wanted, (id, i) => Math.floor(i / 100));
  const pages = await Promise.all(
    [...batches.values()].map((batch) => getAll("nodes", { ids: batch.join() }, 101)),
  );
  const found = pages.flatMap((page) => page.items);
  for (const node of found) nodes.set(node.id, node);
  const above = found.filter(isPart).map((node) => node.parents.run ?? node.parents.model);
  return above.length ? lookUp(above, nodes) : nodes;
}

/** The stages above a model or a stage, from its corpus down, among `nodes`. */
export function stagesAbove(nodes, node) {
  const roles = STAGES.slice(0, Math.max(0, STAGES.indexOf(node.kind)));
  const parent = nodes.get(node.parents[roles.findLast((role) => role in node.parents)]);
  return parent ? [...stagesAbove(nodes, parent), parent] : [];
}

export const byId = (items) => new Map(items.map((item) => [item.id, item]));
