// The overview's totals, and its charts over time.
import { drawing, gridLines, polyline, scale, ticks, tipOf } from "./chart.js";
import { h, svg } from "../lib/dom.js";
import { bytes, compact, count, percent, plural } from "../lib/format.js";
import { card } from "./parts.js";

const HEIGHT = 176;
const LEFT = 44;
const FLOOR = HEIGHT - 26;

const savedUnit = (totals) => (totals.steps_saved && !totals.epochs_saved ? "steps" : "epochs");
const savedTitle = (totals) => (savedUnit(totals) === "steps" ? "Steps saved" : "Epochs saved");
const rateText = (rate) => (rate === null ? "–" : percent(rate));

function periodText(start, interval) {
  const format =
    interval === "hour"
      ? { timeStyle: "short", hourCycle: "h23" }
      : { month: "short", day: "numeric", timeZone: "UTC" };
  return new Date(start).toLocaleString("en", format);
}

/** `marks` makes the shapes for the points that have a value. */
function chart(title, { series, interval }, member, levels, format, marks) {
  return drawing(title, (width) => {
    const pitch = (width - LEFT) / series.length;
    const x = (i) => LEFT + (i + 0.5) * pitch;
    const y = scale(0, levels.at(-1), FLOOR, 8);
    const every = Math.ceil(80 / pitch);
    const dates = series.map(
      (period, i) =>
        (series.length - i) % every === 2 % every &&
        svg("text.middle", { x: x(i), y: HEIGHT - 8 }, periodText(period.start, interval)),
    );
    const tip = (period) => () =>
      tipOf(periodText(period.start, interval), [
        ["Runs", count(period.runs)],
        ["Hits", count(period.hits)],
        ["Hit rate", rateText(period.hit_rate)],
        ["Epochs saved", count(period.epochs_saved)],
        ["Steps saved", count(period.steps_saved)],
      ]);
    const points = series.flatMap((period, i) =>
      period[member] === null ? [] : { x: x(i), y: y(period[member]), tip: tip(period) },
    );
    return {
      height: HEIGHT,
      points,
      shapes: [gridLines(levels, y, LEFT, width, format), dates, marks(points, pitch)],
    };
  });
}

function bars(points, pitch) {
  const width = Math.min(pitch * 0.62, 28);
  return points.map(({ x, y }) =>
    svg("rect.column", { x: x - width / 2, y, width, height: FLOOR - y, rx: 2.5 }),
  );
}

function area(points) {
  const line = polyline(points.map(({ x, y }) => [x, y]));
  return (
    points.length > 0 && [
      svg("path.area", { d: `${line}V${FLOOR}H${points[0].x}z` }),
      svg("path.trend", { d: line }),
      svg("circle.trend", { cx: points.at(-1).x, cy: points.at(-1).y, r: 3.5 }),
    ]
  );
}

export function charts(stats) {
  const member = `${savedUnit(stats.totals)}_saved`;
  const sum = (name) => stats.series.reduce((total, period) => total + period[name], 0);
  const levels = ticks(0, Math.max(4, ...stats.series.map((period) => period[member])), 5);
  const title = savedTitle(stats.totals);
  const note = (text) => h("span.muted", `${text} in this time`);
  return h(
    "div.columns",
    card(
      title,
      chart(title, stats, member, levels, compact, bars),
      note(count(Math.round(sum(member)))),
    ),
    card(
      "Hit rate",
      chart("Hit rate", stats, "hit_rate", [0, 0.25, 0.5, 0.75, 1], percent, area),
      note(`${count(sum("hits"))} of ${plural(sum("runs"), "run")}`),
    ),
  );
}

export function tiles({ totals }) {
  const tile = (title, figure, note) =>
    h("div.card.tile", h("h2", title), h("strong", figure), h("p.muted", note));
  const hasBoth = totals.epochs_saved > 0 && totals.steps_saved > 0;
  return h(
    "div.tiles",
    tile(
      savedTitle(totals),
      count(Math.round(totals[`${savedUnit(totals)}_saved`])),
      hasBoth ? `and ${compact(totals.steps_saved)} steps` : "not trained twice",
    ),
    tile("Hit rate", rateText(totals.hit_rate), `${plural(totals.hits, "run")} reused work`),
    tile("Models", count(totals.models), `in ${plural(totals.runs, "run")}`),
    tile(
      "Checkpoints",
      count(totals.checkpoints),
      totals.bytes_held > 0
        ? `${bytes(totals.bytes_held)} held, where sizes are known`
        : "no sizes are known",
    ),
  );
}
