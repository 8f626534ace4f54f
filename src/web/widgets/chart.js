// What the charts share: scales, axes, a tooltip, and redrawing to fit the available width.
import { fill, h, svg } from "../lib/dom.js";

export const scale = (low, high, from, to) => (value) =>
  from + ((value - low) / (high - low || 1)) * (to - from);

/** Round values that span `low` to `high` in about `wanted` steps. */
export function ticks(low, high, wanted) {
  const rough = (high - low || Math.abs(high) || 1) / wanted;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((size) => size >= rough);
  const first = Math.floor(low / step);
  const length = Math.max(2, Math.ceil(high / step) - first + 1);
  return Array.from({ length }, (_, i) => Number(((first + i) * step).toPrecision(12)));
}

export const polyline = (points) =>
  points.map(([x, y], i) => `${i ? "L" : "M"}${x.toFixed(1)} ${y.toFixed(1)}`).join("");

/** Horizontal grid lines at `values`, labelled on the left. */
export const gridLines = (values, y, left, right, format) =>
  values.map((value) => [
    svg("line.grid", { x1: left, x2: right, y1: y(value), y2: y(value) }),
    svg("text.end", { x: left - 10, y: y(value) }, format(value)),
  ]);

/**
 * An element that shows `draw(width)`: `{height, shapes, points}`. A point is `{x, y, tip, choose}`,
 * and the nearest one to the pointer, or the one that the arrow keys reach, shows its tip.
 */
export function drawing(label, draw) {
  const picture = svg("svg", { role: "img", "aria-label": label });
  const cursor = h("div.cursor", { hidden: true });
  const tip = h("div.tip", { hidden: true, role: "status" });
  let points = [];
  let current = -1;

  function point(index) {
    current = index;
    tip.hidden = cursor.hidden = !points[index];
    if (tip.hidden) return;
    const { x, y } = points[index];
    fill(tip, points[index].tip());
    cursor.style.translate = `${x}px ${y}px`;
    const left = Math.max(
      0,
      Math.min(x - tip.offsetWidth / 2, element.clientWidth - tip.offsetWidth),
    );
    tip.style.translate = `${left}px ${y - tip.offsetHeight - 14}px`;
  }
  function pointNearest(event) {
    const box = picture.getBoundingClientRect();
    const distances = points.map(({ x, y }) =>
      Math.hypot(3 * (box.x + x - event.clientX), box.y + y - event.clientY),
    );
    point(distances.indexOf(Math.min(...distances)));
  }
  function onkeydown(event) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (step)
      point(((current < 0 && step < 0 ? 0 : current) + step + points.length) % points.length);
    if (event.key === "Enter") points[current]?.choose?.();
  }
  function onclick(event) {
    pointNearest(event);
    points[current]?.choose?.();
  }
  const hide = () => point(-1);
  const element = h(
    "div.drawing",
    {
      tabindex: 0,
      "data-key": label,
      onpointermove: pointNearest,
      onpointerleave: hide,
      onblur: hide,
      onkeydown,
      onclick,
    },
    picture,
    cursor,
    tip,
  );

  element.redraw = () => {
    if (!element.clientWidth) return;
    const drawn = draw(element.clientWidth);
    points = drawn.points;
    fill(picture, drawn.shapes).setAttribute("height", drawn.height);
  };
  // Observes an empty div, which has the width but no height. Observing the chart itself would
  // loop, since drawing changes its height.
  new ResizeObserver(element.redraw).observe(element.appendChild(h("div")));
  return element;
}

/** A tip's content. `facts` is `[[name, text]]`. */
export const tipOf = (title, facts) => [
  h("b", title),
  facts.map(([name, text]) => h("p", h("span", name), text)),
];
