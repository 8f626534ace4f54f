// A metric against a field, and the curves of several runs.
import { drawing, gridLines, polyline, scale, ticks, tipOf } from "./chart.js";
import { svg } from "../lib/dom.js";
import { valueText } from "../lib/fields.js";
import { clip, count, measure } from "../lib/format.js";

const LEFT = 52;
const COLOURS = 6;
const DASHES = [null, "7 4", "2 4"];

const extent = (values) => [
  values.reduce((a, b) => Math.min(a, b)),
  values.reduce((a, b) => Math.max(a, b)),
];

function tickText(value) {
  const size = Math.abs(value);
  return size && (size < 0.001 || size >= 1e6) ? value.toExponential() : String(value);
}

/** An axis is `{at(value), levels, text(level)}`. This one is logarithmic if that spreads the values
 * better, as with learning rates. */
function numberAxis(values, from, to, wanted, mayBeLog) {
  const [low, high] = extent(values);
  const isLog = mayBeLog && low > 0 && high / low >= 30;
  const warp = isLog ? Math.log10 : (value) => value;
  const margin = (warp(high) - warp(low) || Math.abs(high) || 1) / 16;
  const [first, last] = [warp(low) - margin, warp(high) + margin];
  const linear = scale(first, last, from, to);
  const levels = ticks(first, last, isLog ? Math.min(wanted, last - first) : wanted)
    .filter((level) => level >= first && level <= last)
    .map((level) => (isLog ? Number(`1e${level}`) : level));
  const few = [...new Set(values)];
  return {
    at: (value) => linear(warp(value)),
    levels: isLog && levels.length < 2 ? [low, high] : few.length === 1 ? few : levels,
    text: (level) => tickText(measure(level)),
  };
}

function categoryAxis(values, from, to) {
  const text = (value) => (value === undefined ? "absent" : valueText(value));
  const isNumber = (value) => typeof value === "number";
  const all = [...new Map(values.map((value) => [text(value), value]))].sort(
    ([aText, a], [bText, b]) =>
      isNumber(a) && isNumber(b) ? a - b : isNumber(b) - isNumber(a) || aText.localeCompare(bText),
  );
  const places = new Map(all.map(([name], i) => [name, i]));
  const pitch = (to - from) / all.length;
  const every = Math.ceil(48 / pitch);
  return {
    at: (value) => from + (places.get(text(value)) + 0.5) * pitch,
    levels: all.filter((pair, i) => i % every === 0).map(([, value]) => value),
    text: (value) => clip(text(value), Math.floor((pitch * every) / 8)),
  };
}

const frame = (x, y, width, height) => [
  gridLines(y.levels, y.at, LEFT, width, y.text),
  x.levels.map((level) => svg("text.middle", { x: x.at(level), y: height - 8 }, x.text(level))),
];

/** A mark is `{x, y, spread, tip, choose}`. Its `y` is a number, and its `x` any value or undefined. */
export function scatter(label, marks) {
  const height = 200;
  const [xs, ys] = [
    marks.map(({ x }) => x),
    marks.flatMap(({ y, spread = 0 }) => [y - spread, y + spread]),
  ];
  const isNumeric = xs.every((value) => typeof value === "number") && new Set(xs).size > 4;
  return drawing(label, (width) => {
    const x = isNumeric
      ? numberAxis(xs, LEFT, width - 8, width / 90, true)
      : categoryAxis(xs, LEFT, width);
    const y = numberAxis(ys, height - 22, 4, 5, true);
    const points = marks
      .map((mark) => ({ ...mark, x: x.at(mark.x), y: y.at(mark.y), value: mark.y }))
      .sort((a, b) => a.x - b.x);
    const bars = points
      .filter(({ spread }) => spread)
      .map((p) => `M${p.x} ${y.at(p.value - p.spread)}V${y.at(p.value + p.spread)}`);
    // One path of round caps, since thousands of circles would be slow to lay out.
    const dots = points.map((point) => `M${point.x.toFixed(1)} ${point.y.toFixed(1)}h0`);
    const shapes = [
      frame(x, y, width, height),
      svg("path.whiskers", { d: bars.join("") }),
      svg(`path.points${points.length > 200 ? ".dense" : ""}`, { d: dots.join("") }),
    ];
    return { height, points, shapes };
  });
}

const stroke = (nth, d) =>
  svg(`path.curve.colour${nth % COLOURS}`, {
    d,
    "stroke-dasharray": DASHES[Math.floor(nth / COLOURS) % DASHES.length],
  });

/** A piece of the nth line, as a legend. */
export const swatch = (nth) =>
  svg("svg.swatch", { viewBox: "0 0 22 8", "aria-hidden": "true" }, stroke(nth, "M1 4h20"));

/** A line is `{label, marks}`, and a mark `{x, y, choose}`, both numbers. Some line must have a mark. */
export function curves(metric, unit, lines) {
  const height = 300;
  const all = lines.flatMap((line) => line.marks);
  return drawing(`${metric} by ${unit}`, (width) => {
    const x = numberAxis(
      all.map((mark) => mark.x),
      LEFT,
      width - 8,
      width / 110,
    );
    const y = numberAxis(
      all.map((mark) => mark.y),
      height - 22,
      4,
      7,
      true,
    );
    const place = (mark) => [x.at(mark.x), y.at(mark.y)];
    const dot = (mark) => svg("circle.dot", { cx: x.at(mark.x), cy: y.at(mark.y), r: 2.5 });
    const shapeOf = ({ marks }, nth) => [
      stroke(nth, polyline(marks.map(place))),
      marks.length <= 60 && svg(`g.colour${nth % COLOURS}`, marks.map(dot)),
    ];
    const pointsOf = ({ label, marks }) =>
      marks.map((mark) => ({
        x: x.at(mark.x),
        y: y.at(mark.y),
        choose: mark.choose,
        tip: () =>
          tipOf(label, [
            [unit, count(mark.x)],
            [clip(metric, 40), measure(mark.y)],
          ]),
      }));
    return {
      height,
      points: lines.flatMap(pointsOf),
      shapes: [frame(x, y, width, height), lines.map(shapeOf)],
    };
  });
}
