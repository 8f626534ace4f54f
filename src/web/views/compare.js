// Any number of runs side by side: their curves, their metrics, and the fields that tell them apart.
import { go, link, remember } from "../lib/address.js";
import { getAll } from "../lib/api.js";
import { cellOf, titleOf } from "../widgets/cells.js";
import { fill, h } from "../lib/dom.js";
import { plural, shortId } from "../lib/format.js";
import {
  card,
  heading,
  iconButton,
  lazy,
  linkButton,
  nodeLink,
  nothing,
  row,
  select,
  state,
  table,
  valueCode,
} from "../widgets/parts.js";
import { curves, swatch } from "../widgets/plots.js";
import { metricNames, metricOf } from "../widgets/results.js";
import { lookUpRows, referencesOf, rowLabel, usualMetric, valueIn } from "../lib/rows.js";

/** Labels that tell the rows apart, with an ID where the fields do not. */
function labelsOf(rows, fields) {
  const labels = rows.map((item) => rowLabel(item, fields));
  const isShared = (label) => labels.indexOf(label) !== labels.lastIndexOf(label);
  return labels.map((label, i) =>
    isShared(label) ? `${label} ${shortId(rows[i].inputs ?? "") || shortId(rows[i].run)}` : label,
  );
}

async function curveCard(rows, labels, query) {
  const curveOf = async ({ checkpoint }) =>
    checkpoint ? (await getAll(`checkpoints/${checkpoint}/curve`, {}, Infinity)).items : [];
  const all = await Promise.all(rows.map(curveOf));
  const metrics = metricNames(all.flat());
  const holders = (unit) => all.flat().filter((point) => point[unit] !== null).length;
  const units = ["step", "epoch"].filter(holders).sort((a, b) => holders(b) - holders(a));
  if (!metrics.length || !units.length)
    return card("Curves", nothing("No checkpoint of these runs has both metrics and a position."));

  const view = {
    metric: query.get("metric") ?? usualMetric(metrics),
    by: query.get("by") ?? units[0],
  };
  const body = h("div");
  function show(changes) {
    const { metric, by } = Object.assign(view, changes);
    const markOf = (point) => ({
      x: point[by],
      y: metricOf(point, metric),
      choose: () => (location.hash = link("nodes", point.id)),
    });
    const isPlotted = ({ x, y }) => typeof x === "number" && typeof y === "number";
    const lines = all.map((points, i) => ({
      label: labels[i],
      marks: points.map(markOf).filter(isPlotted),
    }));
    const entry = ({ label, marks }, i) =>
      h("span", swatch(i), label, !marks.length && h("span.absent", "no values"));
    return fill(
      body,
      lines.some(({ marks }) => marks.length) && curves(metric, by, lines),
      h("footer", h("div.legend", lines.map(entry))),
    );
  }
  const choose = (name) => (value) => {
    remember({ [name]: value });
    show({ [name]: value });
  };
  return card(
    "Curves",
    show(),
    select("Metric", metrics, view.metric, choose("metric")),
    units.length > 1 && select("By", units, view.by, choose("by")),
  );
}

export async function compareView({ query }) {
  const { rows, columns } = await lookUpRows(query.getAll("row"));
  if (!rows.length)
    return h(
      "div.card",
      state(
        "compare",
        "Nothing to compare",
        "Pick some rows in the table of results.",
        linkButton("results", "Results", link("results")),
      ),
    );
  const differs = ({ name }) =>
    new Set(rows.map((item) => JSON.stringify(valueIn(item, name)))).size > 1;
  const ofRole = (...roles) => columns.filter(({ role }) => roles.includes(role));
  const named = (...names) => ofRole("run").filter(({ name }) => names.includes(name));
  const fields = ofRole("field").filter(differs);
  const labels = labelsOf(
    rows,
    fields.map(({ name }) => name),
  );

  function headingOf(item, i) {
    const others = rows.filter((other) => other !== item).flatMap(referencesOf);
    const remove = () => go(link("compare", null, { row: others }));
    return h(
      "span.facts",
      swatch(i),
      nodeLink(item.run, labels[i]),
      rows.length > 1 && iconButton("close", `Remove ${labels[i]}`, remove),
    );
  }
  const cell = (column, item) =>
    cellOf(column, item) || (column.role === "field" ? valueCode(undefined) : "");
  const sideBySide = (some) =>
    h(
      "div.abreast",
      table([h("span.unseen", "Column"), ...rows.map(headingOf)], some, (column) =>
        row(titleOf(column), ...rows.map((item) => cell(column, item))),
      ),
    );
  const differences = [...named("inputs", "parents").filter(differs), ...fields];
  return [
    heading(
      `Compare ${plural(rows.length, "run")}`,
      null,
      rows.length === 2 &&
        linkButton("compare", "Diff", link("diff", null, { from: rows[0].run, to: rows[1].run })),
    ),
    lazy(() => curveCard(rows, labels, query)),
    card(
      "Metrics",
      sideBySide([...named("state"), ...ofRole("position", "metric"), ...named("uri")]),
    ),
    rows.length > 1 &&
      card(
        plural(differences.length, "difference"),
        differences.length ? sideBySide(differences) : nothing("They agree in every field."),
      ),
  ];
}
