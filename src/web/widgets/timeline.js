// A model's runs as lanes and its checkpoints as marks, under a plot of one metric.
import { drawing, gridLines, polyline, scale, ticks, tipOf } from "./chart.js";
import { h, svg } from "../lib/dom.js";
import {
  amountOf,
  budgetText,
  clip,
  compact,
  count,
  measure,
  progressText,
  sentence,
  unitOf,
} from "../lib/format.js";

const PLOT_HEIGHT = 210;
const LANE = 44;
const BEND = 10;
const COLOURS = 6;
const UNITS = ["epoch", "step"];

const isUnusable = (checkpoint) => checkpoint.invalid || checkpoint.missing;
const inColour = (i, ...shapes) => svg(`g.colour${i % COLOURS}`, shapes);

function plot(lanes, metric, x, left, right) {
  const valueOf = (mark) => mark.checkpoint.metrics[metric];
  const isPlotted = (mark) => typeof valueOf(mark) === "number" && !mark.checkpoint.invalid;
  const values = lanes.flatMap((lane) => lane.marks.filter(isPlotted).map(valueOf));
  if (!values.length) return { height: 0, points: [] };
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const margin = (high - low || Math.abs(high) || 1) / 16;
  const levels = ticks(low, high, 6).filter(
    (level) => level >= low - margin && level <= high + margin,
  );
  const y = scale(low - margin, high + margin, PLOT_HEIGHT, 4);
  const place = (mark) => [x(mark.at), y(valueOf(mark))];
  const curve = (lane, i) => {
    const own = lane.marks.filter(isPlotted);
    const origins = lane.origins
      .filter((mark) => isPlotted(mark) && mark.at <= own[0]?.at)
      .slice(0, 1);
    const dots =
      own.length <= 60 &&
      own.map((mark) => svg("circle.dot", { cx: x(mark.at), cy: y(valueOf(mark)), r: 2.5 }));
    return inColour(i, svg("path.curve", { d: polyline([...origins, ...own].map(place)) }), dots);
  };
  const points = lanes
    .flatMap((lane) => lane.marks.filter(isPlotted))
    .map((mark) => ({ mark, x: x(mark.at), y: y(valueOf(mark)) }));
  return {
    height: PLOT_HEIGHT,
    points,
    shapes: [gridLines(levels, y, left, right, measure), lanes.map(curve).reverse()],
  };
}

function markShape({ checkpoint }, x, y, size) {
  if (isUnusable(checkpoint))
    return svg(`path.cross${checkpoint.invalid ? ".invalid" : ""}`, {
      d: `M${x - 4} ${y - 4}l8 8m0 -8l-8 8`,
    });
  const name = checkpoint.names?.[0];
  return [
    svg(`circle.mark${checkpoint.resumable ? "" : ".hollow"}`, { cx: x, cy: y, r: size }),
    (name || checkpoint.pinned) &&
      svg("text.end.flag", { x: x + 5, y: y - 17 }, name ? clip(name, 24) : "pinned"),
  ];
}

/** Draws one run. The shaded band is the trunk: the part of the run that, by the service's account,
 * is the same in any longer run. */
function laneShapes(lane, x, y, right, yOf) {
  const { run, marks, origins } = lane;
  const budget = lane.end ?? marks.at(-1)?.at ?? 0;
  const limit = lane.isForeign ? 0 : Math.min(Math.max(run.limit ?? 0, 0), budget);
  const trained = marks.filter((mark) => !mark.checkpoint.invalid);
  const begun = origins.length ? x(Math.min(...origins.map((mark) => mark.at))) + BEND : x(0);
  const line = (selector, x1, x2) => svg(selector, { x1, x2, y1: y, y2: y });
  const handOver = ({ at, lane: source }) =>
    svg("path.handover", {
      d: `M${x(at)} ${yOf(source)}V${y - Math.sign(y - yOf(source)) * BEND}Q${x(at)} ${y} ${x(at) + BEND} ${y}`,
    });
  const size = Math.max(
    2.5,
    Math.min(5.5, (x(marks.at(-1)?.at) - x(marks[0]?.at)) / (marks.length - 1) / 2.4 || 5.5),
  );
  return {
    under: [
      limit > 0 &&
        svg("rect.trunk", { x: x(0), y: y - LANE / 2, width: x(limit) - x(0), height: LANE }),
      limit > 0 &&
        limit < budget && [
          svg("line.parting", { x1: x(limit), x2: x(limit), y1: y - LANE / 2, y2: y + LANE / 2 }),
          svg(
            `text.parting${right - x(limit) < 80 ? ".end" : ""}`,
            { x: x(limit) + (right - x(limit) < 80 ? -5 : 5), y: y + 15 },
            `parts at ${count(limit)}`,
          ),
        ],
      line("line.track", x(0), x(budget)),
      !lane.isForeign && svg("line.stop", { x1: x(budget), x2: x(budget), y1: y - 7, y2: y + 7 }),
      origins.map(handOver),
      trained.length > 0 && line("line.trained", begun, Math.max(begun, x(trained.at(-1).at))),
    ],
    over: [
      svg("text.end.lane", { x: x(0) - 10, y: lane.isLive ? y - 6 : y }, budgetText(run.budget)),
      lane.isLive && svg("text.end.live", { x: x(0) - 10, y: y + 8 }, "training"),
      marks.map((mark) => markShape(mark, x(mark.at), y, size)),
    ],
  };
}

/** Where a checkpoint of `run` lies on the axis of `unit`, or undefined if it does not say. */
const positionOf = (checkpoint, run, unit) =>
  checkpoint[unit] ?? (checkpoint.final ? run.budget[`${unit}s`] : undefined);

/** The axes that a run is drawn on: its budget's if that shows all its checkpoints, or else the other
 * one, or else both. */
function unitsOf(run, checkpoints, usual) {
  const isOn = (unit) => (checkpoint) => positionOf(checkpoint, run, unit) !== undefined;
  const placed = checkpoints.filter((checkpoint) => UNITS.some((unit) => isOn(unit)(checkpoint)));
  const whole = [unitOf(run.budget) ?? usual, ...UNITS].find((unit) => placed.every(isOn(unit)));
  return whole ? [whole] : UNITS;
}

/** A lane `isForeign` if its budget counts the other unit. Its end and its trunk are then unknown. */
function lanesOf(unit, runs, byRun, claims) {
  const lanes = runs
    .toSorted((a, b) => (amountOf(a.budget) ?? 0) - (amountOf(b.budget) ?? 0))
    .map((run) => ({
      run,
      end: run.budget[`${unit}s`],
      isForeign: (unitOf(run.budget) ?? unit) !== unit,
    }));
  for (const lane of lanes)
    lane.marks = (byRun.get(lane.run.id) ?? [])
      .map((checkpoint) => ({ checkpoint, lane, at: positionOf(checkpoint, lane.run, unit) }))
      .filter((mark) => mark.at !== undefined)
      .sort((a, b) => a.at - b.at);
  const marks = new Map(
    lanes.flatMap((lane) => lane.marks).map((mark) => [mark.checkpoint.id, mark]),
  );
  for (const lane of lanes) {
    const attempts = claims.filter((claim) => claim.live && claim.node === lane.run.id);
    lane.isLive = attempts.length > 0;
    const sources = new Set(
      [...lane.marks.map((mark) => mark.checkpoint), ...attempts].map((each) =>
        marks.get(each.from),
      ),
    );
    lane.origins = [...sources].filter((mark) => mark && mark.lane !== lane);
  }
  return lanes;
}

function tipFor({ checkpoint }) {
  const flags = ["invalid", "missing", "final", "pinned"].filter((flag) => checkpoint[flag]);
  const all = Object.entries(checkpoint.metrics);
  const metrics = all.slice(0, 8).map(([name, value]) => [clip(name, 30), measure(value)]);
  if (all.length > metrics.length) metrics.push(["more in the table", all.length - metrics.length]);
  return tipOf(sentence(progressText(checkpoint)), [
    ...metrics,
    ...flags.map((flag) => [flag, "yes"]),
  ]);
}

function timeline(unit, lanes, view, choose) {
  const marks = lanes.flatMap((lane) => lane.marks);
  return drawing(`Timeline in ${unit}s`, (width) => {
    const asked = view.asked?.[`${unit}s`];
    const furthest = Math.max(
      1,
      asked ?? 0,
      ...lanes.map((lane) => lane.end ?? 0),
      ...marks.map((mark) => mark.at),
    );
    const left = 14 + 6.6 * Math.max(7, ...lanes.map(({ run }) => budgetText(run.budget).length));
    const right = width - 14;
    const x = scale(0, furthest, left, right);
    const above = plot(lanes, view.metric, x, left, right);
    const top = above.height + 12;
    const yOf = (lane) => top + (lanes.indexOf(lane) + 0.5) * LANE;
    const floor = top + lanes.length * LANE;

    const drawn = lanes.map((lane) => laneShapes(lane, x, yOf(lane), right, yOf));
    const stops = ticks(0, furthest, Math.max(5, width / 110)).filter((at) => at <= furthest);
    const ring = (selector, id) =>
      marks
        .filter((mark) => mark.checkpoint.id === id)
        .map((mark) => svg(selector, { cx: x(mark.at), cy: yOf(mark.lane), r: 10 }));
    const shapes = [
      stops.map((at) => [
        svg("line.grid", { x1: x(at), x2: x(at), y1: top, y2: floor }),
        svg("text.middle", { x: x(at), y: floor + 14 }, compact(at)),
      ]),
      svg("text.end", { x: left - 14, y: floor + 14 }, unit),
      above.shapes,
      drawn.map(({ under }, i) => inColour(i, under)),
      asked && svg("line.asked", { x1: x(asked), x2: x(asked), y1: 4, y2: floor }),
      drawn.map(({ over }, i) => inColour(i, over)),
      ring("circle.offered", view.offered),
      ring("circle.chosen", view.chosen),
    ];
    const places = [
      ...marks.map((mark) => ({ mark, x: x(mark.at), y: yOf(mark.lane) })),
      ...above.points,
    ];
    const points = places.map((place) => ({
      ...place,
      tip: () => tipFor(place.mark),
      choose: () => choose(place.mark.checkpoint.id),
    }));
    return { height: floor + 26, shapes, points };
  });
}

/**
 * A drawing for each unit that the runs count in. `view` is read at each drawing: its `metric`, the
 * budget `asked` about, and the IDs of the checkpoints `offered` and `chosen`.
 */
export function timelinesOf({ runs, checkpoints, claims }, view, choose) {
  const byRun = Map.groupBy(checkpoints, (checkpoint) => checkpoint.run);
  const usual = checkpoints.some((checkpoint) => checkpoint.epoch !== null) ? "epoch" : "step";
  return UNITS.flatMap((unit) => {
    const some = runs.filter((run) => unitsOf(run, byRun.get(run.id) ?? [], usual).includes(unit));
    return some.length ? timeline(unit, lanesOf(unit, some, byRun, claims), view, choose) : [];
  });
}

export function legend() {
  const key = (text, shape) =>
    h("span", svg("svg.colour0", { width: 18, height: 14, "aria-hidden": "true" }, shape), text);
  const dot = (selector, r = 4.5) => svg(selector, { cx: 9, cy: 7, r });
  return h(
    "p.legend",
    key("Trunk, shared with longer runs", svg("rect.trunk", { width: 18, height: 14, rx: 3 })),
    key("Checkpoint", dot("circle.mark")),
    key("Weights only", dot("circle.mark.hollow", 4)),
    key("Missing", svg("path.cross", { d: "M5 3l8 8m0 -8l-8 8" })),
    key("Invalid", svg("path.cross.invalid", { d: "M5 3l8 8m0 -8l-8 8" })),
    key("Offered", dot("circle.offered", 5.5)),
  );
}
