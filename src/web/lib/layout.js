// Lays a graph out from left to right, as a tree. A box with several parents is placed next to the
// deepest, its `stem`.

export const BOX = { width: 196, height: 56 };
const GAP = { x: 44, y: 14, labelled: 92 };

/** Gives each box `x` and `y` and each edge `path` and `end`. Returns the size of the whole. */
export function layOut({ boxes, edges }) {
  const boxOf = new Map(boxes.map((box) => [box.id, box]));
  const incoming = Map.groupBy(edges, (edge) => edge.to);
  function place(box) {
    if (box.column !== undefined) return box;
    const parents = (incoming.get(box.id) ?? []).map((edge) => place(boxOf.get(edge.from)));
    box.stem = parents.reduce(
      (deepest, parent) => (deepest?.column > parent.column ? deepest : parent),
      undefined,
    );
    box.column = box.stem ? box.stem.column + 1 : 0;
    return box;
  }
  const branches = Map.groupBy(boxes.map(place), (box) => box.stem);

  let floor = 0;
  function stack(box) {
    const children = branches.get(box)?.map(stack);
    box.y = children ? (children[0].y + children.at(-1).y) / 2 : floor;
    if (!children) floor += BOX.height + GAP.y;
    return box;
  }
  branches.get(undefined).forEach(stack);

  const labelled = new Set(
    edges.filter((edge) => edge.label).map((edge) => boxOf.get(edge.to).column),
  );
  const gapBefore = (column) => (labelled.has(column) ? GAP.labelled : GAP.x);
  const left = (column) => (column ? left(column - 1) + BOX.width + gapBefore(column) : 0);
  for (const box of boxes) box.x = left(box.column);

  // An edge keeps to its parent's row, and turns in the last gap.
  for (const edge of edges) {
    const [from, to] = [boxOf.get(edge.from), boxOf.get(edge.to)];
    const [start, end] = [from.y + BOX.height / 2, to.y + BOX.height / 2];
    const turn = to.x - gapBefore(to.column);
    const middle = turn + GAP.x / 2;
    edge.path = `M${from.x + BOX.width} ${start}H${turn}C${middle} ${start} ${middle} ${end} ${turn + GAP.x} ${end}H${to.x}`;
    edge.end = { x: to.x, y: end };
    edge.isStem = to.stem === from;
  }
  return { width: Math.max(...boxes.map((box) => box.x)) + BOX.width, height: floor - GAP.y };
}
