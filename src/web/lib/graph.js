// The visible part of the lineage graph. It is fetched on demand. A family is the children of one
// node; of a large one only a few are drawn, and the rest become a single group box.
import { get } from "./api.js";
import { differing, differingElsewhere, fieldsOf, shortNames } from "./fields.js";
import { positionText } from "./format.js";
import { isPart, labelAll, lookUp, newest, STAGES, subjectOf } from "./labels.js";

const FEW = 3; // the children that are shown at first
const STEP = 8;
const ROOT = ""; // stands for the parent of all corpora

const filterFor = (parent) => (parent === ROOT ? { kind: "corpus" } : { built_on: parent });

export class Graph {
  nodes = new Map();
  /** By parent: `{members, total, shown, elsewhere}`, named or tagged members first, then the newest.
   * `elsewhere` are the fields that vary only beyond the members, or null if they could not be had. */
  families = new Map();
  /** Always visible, whatever is collapsed: the node in focus and its ancestors. */
  anchors = new Set();

  /** Starts from `reference` and its ancestors, or without one from the newest corpora. Then
   * expands downwards: as an earlier graph was `unfolded`, if that is given. */
  static async around(reference, unfolded) {
    const graph = new Graph();
    if (reference) await graph.#anchor(reference);
    else await graph.#fetchFamilies([ROOT]);
    await (unfolded ? graph.#unfold(unfolded) : graph.#expand(graph.focus?.id ?? ROOT, 24));
    return graph;
  }

  /** By parent, how many of its family are shown. */
  get unfolded() {
    return new Map([...this.families].map(([id, { shown }]) => [id, shown]));
  }

  async #unfold(unfolded) {
    for (let ids = [...this.families.keys()]; ids.length;) {
      for (const id of ids) this.families.get(id).shown = unfolded.get(id) ?? 0;
      ids = this.#visible().filter((id) => !this.families.has(id));
      await this.#fetchFamilies(ids);
    }
  }

  async #anchor(reference) {
    const path = `nodes/${encodeURIComponent(reference)}`;
    const [node, above] = await Promise.all([get(path), get(`${path}/ancestors`, { limit: 300 })]);
    for (const each of [...above.items, node]) this.nodes.set(each.id, each);
    await lookUp(Object.values(node.parents), this.nodes);
    this.focus = subjectOf(this.nodes, node.id);
    this.anchors = new Set(
      [...this.nodes.values()].filter((each) => !isPart(each)).map((each) => each.id),
    );
    await this.#fetchFamilies([...this.anchors]);
    const parent = this.families.get(this.focus.parents.encoded);
    if (parent) parent.shown = FEW;
    await this.#fetchFamilies(this.#visible());
  }

  async #fetchFamilies(ids) {
    const fetchOne = async (id) => {
      const { items, total } = await newest({ ...filterFor(id), defaults: true });
      const priority = (node) => 2 * Boolean(node.names.length) + Boolean(node.tags.length);
      const members = items.toSorted((a, b) => priority(b) - priority(a));
      for (const node of members) this.nodes.set(node.id, node);
      this.families.set(id, { members, total, shown: 0 });
      return members;
    };
    const members = await Promise.all(ids.filter((id) => !this.families.has(id)).map(fetchOne));
    await lookUp(
      members.flat().flatMap((node) => Object.values(node.parents)),
      this.nodes,
    );
  }

  /** Expands level by level, until about `most` nodes are visible. */
  async #expand(start, most) {
    for (let level = [start]; level.length;) {
      const next = [];
      for (const id of level) {
        const family = this.families.get(id);
        if (family.shown || (id !== start && this.#visible().length >= most)) continue;
        family.shown = family.total === FEW + 1 ? FEW + 1 : FEW;
        next.push(...family.members.slice(0, family.shown).map((node) => node.id));
      }
      await this.#fetchFamilies(next);
      level = next;
    }
  }

  /** Finds what varies in the open families that are too large to fetch whole. True if that adds
   * anything. It reads the whole index, so the graph does not wait for it. */
  async learnWhatVaries() {
    const isPartial = ([, family]) =>
      family.shown && family.total > family.members.length && family.elsewhere === undefined;
    async function learn([id, family]) {
      family.elsewhere = [];
      const found = await get("fields", filterFor(id)).catch(() => null);
      family.elsewhere = found && differingElsewhere(family.members.map(fieldsOf), found.columns);
      return family.elsewhere?.length !== 0;
    }
    return (await Promise.all([...this.families].filter(isPartial).map(learn))).includes(true);
  }

  async showMore(id) {
    const family = this.families.get(id);
    const shown = family.shown + STEP;
    await this.#fetchFamilies(family.members.slice(0, shown).map((node) => node.id));
    family.shown = shown;
  }

  async toggle(id) {
    const family = this.families.get(id);
    if (family.shown) family.shown = 0;
    else await this.showMore(id);
  }

  #visible() {
    const ids = new Set([ROOT, ...this.anchors]);
    for (const id of ids) {
      const family = this.families.get(id);
      for (const node of family?.members.slice(0, family.shown) ?? []) ids.add(node.id);
    }
    ids.delete(ROOT);
    return [...ids];
  }

  #edgesTo(node, ids) {
    return Object.entries(node.parents).flatMap(([role, id]) => {
      const [parent, subject] = [this.nodes.get(id), subjectOf(this.nodes, id)];
      const isStage = STAGES.includes(node.kind) && STAGES.includes(role);
      const label = parent?.kind === "checkpoint" ? positionText(parent.config) : !isStage && role;
      return ids.has(subject?.id) ? { from: subject.id, to: node.id, label } : [];
    });
  }

  /** One box that stands for the hidden members of an expanded family. */
  #groupOf(parent, ids, edges) {
    const { members, total, shown, elsewhere } = this.families.get(parent) ?? {};
    if (!shown) return [];
    const isChild = (id) =>
      parent === ROOT
        ? this.nodes.get(id).kind === "corpus"
        : edges.some(({ from, to }) => from === parent && to === id);
    const size = total - [...ids].filter(isChild).length;
    const kinds = new Set(members.map((node) => node.kind));
    const varying = shortNames([...differing(members.map(fieldsOf)), ...(elsewhere ?? [])]);
    return size > 0
      ? { id: `${parent}+`, parent, size, varying, kind: kinds.size === 1 ? [...kinds][0] : "node" }
      : [];
  }

  #labels(ids) {
    const labels = new Map();
    for (const [parent, { members }] of this.families) {
      const anchored = [...this.anchors]
        .map((id) => this.nodes.get(id))
        .filter((node) => Object.values(node.parents).includes(parent));
      for (const pair of labelAll([...members, ...anchored]))
        if (!labels.has(pair[0])) labels.set(...pair);
    }
    return new Map([...labelAll([...ids].map((id) => this.nodes.get(id))), ...labels]);
  }

  /** `{boxes, edges}`. A box is `{id, node, label, family}`, or a group. */
  picture() {
    const ids = new Set(this.#visible());
    const labels = this.#labels(ids);
    const boxes = [...ids].map((id) => ({
      id,
      node: this.nodes.get(id),
      label: labels.get(id),
      family: this.families.get(id),
    }));
    const edges = boxes.flatMap(({ node }) => this.#edgesTo(node, ids));
    const groups = [ROOT, ...ids].flatMap((id) => this.#groupOf(id, ids, edges));
    const toGroups = groups
      .filter((group) => group.parent)
      .map((group) => ({ from: group.parent, to: group.id }));
    return { boxes: [...boxes, ...groups], edges: [...edges, ...toGroups] };
  }
}
