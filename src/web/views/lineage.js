import { kept, link } from "../lib/address.js";
import { fill, h, onceLaidOut, svg } from "../lib/dom.js";
import { condition, differing, fieldsOf, flatten, valueText } from "../lib/fields.js";
import { clip, compact, count, plural, rounded, shortId } from "../lib/format.js";
import { Graph } from "../lib/graph.js";
import { icon } from "../widgets/icons.js";
import { BOX, layOut } from "../lib/layout.js";
import {
  badge,
  button,
  errorNotice,
  fieldCode,
  fieldTable,
  heading,
  iconButton,
  idChips,
  kindIcon,
  linkButton,
  state,
  tagLinks,
  when,
  wholeNumbers,
} from "../widgets/parts.js";
import { untilFree } from "../lib/patience.js";
import { Viewport } from "../widgets/viewport.js";

const READABLE_ZOOM = 0.72;
const MOST_VALUES = 12;

const groupTitle = ({ size, kind }) => plural(size, kind).replace(" ", " more ");

function nodeFace({ node, label }) {
  const detail = node.invalid ? h("span.struck", "invalidated") : shortId(node.id);
  return [
    kindIcon(node.kind),
    h("span.lines", h("b", wholeNumbers(label)), h("small", `${node.kind} · `, detail)),
  ];
}

function groupFace(group) {
  const detail = group.varying.length ? `vary in ${group.varying.join(", ")}` : "folded";
  return [
    kindIcon("group"),
    h("span.lines", h("b", wholeNumbers(groupTitle(group))), h("small", detail)),
  ];
}

function nodePanel({ node, label }) {
  return [
    h("header", kindIcon(node.kind), h("h2", wholeNumbers(label))),
    h(
      "p.facts",
      idChips(node),
      h("span.muted", node.author),
      when(node.created),
      node.invalid && badge("invalidated", "bad"),
      tagLinks(node),
    ),
    h(
      "div.tools",
      h("a.button.primary", { href: link("nodes", node.id) }, "Open"),
      linkButton("lineage", "Its lineage", link("lineage", node.id)),
    ),
    fieldTable(flatten(node.config)),
  ];
}

/** The values of the fields that vary in a group, each a link to the members that have it. */
function groupPanel(group, family, showMore) {
  const filter = { kind: group.kind === "node" ? "any" : group.kind, built_on: group.parent };
  const configs = family.members.map(fieldsOf);
  function values(pointer) {
    const all = configs.map((config) => config.get(pointer)).filter((value) => value !== undefined);
    const distinct = [...new Map(all.map((value) => [valueText(value), value])).values()].sort(
      (a, b) => a - b,
    );
    const chip = (value) =>
      h(
        "a.badge.plain",
        { href: link("search", null, { ...filter, where: condition(pointer, value) }) },
        clip(valueText(value), 40),
      );
    const isRange =
      distinct.length > MOST_VALUES && distinct.every((value) => typeof value === "number");
    const shown = isRange
      ? `${rounded(distinct[0])} to ${rounded(distinct.at(-1))}`
      : [distinct.slice(0, MOST_VALUES).map(chip), distinct.length > MOST_VALUES && "…"];
    return h("div.values", fieldCode(pointer), h("p.facts", shown));
  }
  return [
    h("header", kindIcon("group"), h("h2", groupTitle(group))),
    family.total > configs.length &&
      h("p.muted", `The values below are those of the newest ${count(configs.length)}.`),
    h(
      "div.tools",
      family.shown < configs.length && button("plus", "Show more", showMore),
      linkButton("search", `Search all ${count(family.total)}`, link("search", null, filter)),
    ),
    family.elsewhere === null && h("p.muted", "Other fields may vary in the older ones."),
    differing(configs).map(values),
    family.elsewhere?.map((pointer) =>
      h("div.values", fieldCode(pointer), h("p.muted", "varies in the older ones")),
    ),
  ];
}

function edgeShapes(edges, isLit) {
  const path = (edge) =>
    svg(`path.edge${isLit(edge) ? ".lit" : ""}${edge.isStem ? "" : ".extra"}`, { d: edge.path });
  const labelled = [
    ...Map.groupBy(
      edges.filter((edge) => edge.label),
      (edge) => edge.to,
    ).values(),
  ].map((all) => all.find((edge) => edge.isStem) ?? all[0]);
  // A long number takes a line of its own.
  const lines = (label) => (label.length > 12 ? label.split(/ (?=\d)/, 2) : [label]).reverse();
  const text = ({ end, label }) =>
    lines(label).map((line, i) =>
      svg("text.end", { x: end.x - 6, y: end.y - 9 - 13 * i }, clip(line, 13)),
    );
  return svg(
    "svg.edges",
    { "aria-hidden": "true" },
    edges.toSorted((a, b) => isLit(a) - isLit(b)).map(path),
    labelled.map(text),
  );
}

function ancestry(edges, id) {
  const ids = new Set([id]);
  for (const each of ids) for (const edge of edges) if (edge.to === each) ids.add(edge.from);
  return ids;
}

/** `place` is what Back must bring back: how the graph is `unfolded`, the `chosen` box and the `camera`. */
function explorer(graph, place) {
  const viewport = new Viewport(
    "Lineage graph. The arrow keys pan, and + and - zoom.",
    place.camera,
  );
  const panel = h("aside.card.panel", { hidden: true, "aria-label": "Details" });
  let picture, size;
  const boxOf = (id) => picture.boxes.find((box) => box.id === id);

  function choose(id) {
    place.chosen = id;
    paint();
    if (id) viewport.reveal(viewport.plane.querySelector(".chosen"));
  }

  /** Changes the graph, and keeps the box `id` where it is on the screen. */
  async function reshape(id, change) {
    viewport.element.ariaBusy = "true";
    try {
      await change();
      const before = boxOf(id);
      arrange();
      const after = boxOf(id);
      if (before && after)
        viewport.pan((before.x - after.x) * viewport.zoom, (before.y - after.y) * viewport.zoom);
    } catch (error) {
      fill(panel, errorNotice(error)).hidden = false;
    }
    viewport.element.ariaBusy = "false";
  }

  function boxElement(box) {
    const { id, node, family } = box;
    const title = node ? box.label : groupTitle(box);
    const face = h(
      "button.face",
      { type: "button", title, "data-key": id, onclick: () => choose(id) },
      node ? nodeFace(box) : groupFace(box),
    );
    const isFoldable =
      family?.total > (family?.shown ? 0 : picture.edges.filter((edge) => edge.from === id).length);
    const toggle = {
      type: "button",
      "data-key": `fold ${id}`,
      "aria-expanded": String(family?.shown > 0),
      "aria-label": `What is made from ${title}`,
      onclick: () => reshape(id, () => graph.toggle(id)),
    };
    const element = h(
      "div.box",
      {
        style: {
          left: `${box.x}px`,
          top: `${box.y}px`,
          width: `${BOX.width}px`,
          height: `${BOX.height}px`,
        },
      },
      face,
      isFoldable && h("button.fold", toggle, family.shown ? icon("minus") : compact(family.total)),
    );
    const marks = {
      group: !node,
      invalid: node?.invalid,
      focus: id === graph.focus?.id,
      chosen: id === place.chosen,
    };
    element.classList.add(...Object.keys(marks).filter((mark) => marks[mark]));
    return element;
  }

  function paint() {
    const lit = ancestry(picture.edges, place.chosen ?? graph.focus?.id);
    const boxes = picture.boxes.toSorted((a, b) => a.x - b.x || a.y - b.y);
    fill(
      viewport.plane,
      edgeShapes(picture.edges, (edge) => lit.has(edge.to)),
      boxes.map(boxElement),
    );
    const box = boxOf(place.chosen);
    panel.hidden = !box;
    if (!box) return;
    const showMore = () => reshape(box.parent, () => graph.showMore(box.parent));
    fill(
      panel,
      iconButton("close", "Close", () => choose()),
      box.node ? nodePanel(box) : groupPanel(box, graph.families.get(box.parent), showMore),
    );
  }

  function arrange() {
    picture = graph.picture();
    size = layOut(picture);
    paint();
    place.unfolded = graph.unfolded;
    graph.learnWhatVaries().then((isNews) => isNews && untilFree(element).then(arrange));
  }

  arrange();
  function fitAroundFocus() {
    const focus = boxOf(graph.focus?.id);
    viewport.fit(
      size,
      READABLE_ZOOM,
      focus && { x: focus.x + BOX.width / 2, y: focus.y + BOX.height / 2 },
    );
  }
  if (!place.camera.zoom) onceLaidOut(viewport.element, fitAroundFocus);

  const zoomer = h(
    "div.card.zoomer",
    iconButton("plus", "Zoom in", () => viewport.magnify(1.25)),
    iconButton("minus", "Zoom out", () => viewport.magnify(0.8)),
    iconButton("fit", "Fit all", () => viewport.fit(size)),
  );
  const element = h(
    "div.explorer",
    { onkeydown: (event) => event.key === "Escape" && choose() },
    viewport.element,
    zoomer,
    panel,
  );
  return { element, label: boxOf(graph.focus?.id)?.label };
}

export async function lineageView({ id }) {
  const place = kept("graph", { camera: {} });
  const graph = await Graph.around(id, place.unfolded);
  if (!graph.nodes.size)
    return [
      heading("Lineage"),
      h(
        "div.card",
        state(
          "lineage",
          "No lineage yet",
          "It begins with the first experiment that is registered.",
          linkButton("overview", "How to begin", link("overview")),
        ),
      ),
    ];
  const { element, label } = explorer(graph, place);
  const tools = id && [
    linkButton("chevron", `Open this ${clip(graph.focus.kind, 20)}`, link("nodes", graph.focus.id)),
    linkButton("corpus", "All corpora", link("lineage")),
  ];
  return [heading(id ? `Lineage of ${label}` : "Lineage", null, tools), element];
}
