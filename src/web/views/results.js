// The table of results: a row for each run, with the fields that vary and the metrics.
import { tell } from "../widgets/actions.js";
import { changed, go, kept, link, remember } from "../lib/address.js";
import { get } from "../lib/api.js";
import { cellOf, titleOf } from "../widgets/cells.js";
import { tipOf } from "../widgets/chart.js";
import { chooseColumns, chosenColumns } from "../widgets/chooser.js";
import { fill, h } from "../lib/dom.js";
import { filterBox, filtersOf, nothingMatches } from "../widgets/filters.js";
import { clip, count, measure, plural } from "../lib/format.js";
import { icon } from "../widgets/icons.js";
import {
  button,
  heading,
  lazy,
  linkButton,
  load,
  nameCode,
  nothing,
  row,
  segments,
  select,
  sorterHeading,
  state,
  table,
} from "../widgets/parts.js";
import { scatter } from "../widgets/plots.js";
import {
  getCsv,
  getRows,
  metricTitle,
  referencesOf,
  rowLabel,
  usualMetric,
  valueIn,
} from "../lib/rows.js";
import { welcome } from "../widgets/welcome.js";

const PAGE = 100;
const MOST_PLOTTED = 5000;
const UNSORTABLE = ["run", "checkpoint", "model"];

const change = (changes) => go(changed(changes, "results"));

const namesOf = (columns, role) =>
  columns.filter((column) => column.role === role).map(({ name }) => name);

/** The rows that are ticked, which the address keeps, and the link that compares them. */
function picker(query) {
  const picked = new Set(query.getAll("pick"));
  const tool = h("span");
  const showTool = () =>
    fill(
      tool,
      h(
        `a.button${picked.size ? ".primary" : ""}`,
        {
          href: picked.size > 0 && link("compare", null, { row: [...picked] }),
          "aria-disabled": !picked.size && "true",
        },
        icon("compare"),
        picked.size ? `Compare ${plural(picked.size, "run")}` : "Pick runs to compare",
      ),
    );
  function box(label, rows, then) {
    const references = rows.flatMap(referencesOf);
    function onchange({ target }) {
      for (const reference of references) picked[target.checked ? "add" : "delete"](reference);
      remember({ pick: [...picked] });
      showTool();
      then?.();
    }
    const checked = references.every((reference) => picked.has(reference));
    return h("input", {
      type: "checkbox",
      checked,
      "aria-label": label,
      "data-key": then && label,
      onchange,
    });
  }
  return { tool: showTool(), box };
}

async function grid(asked, found, layout, box) {
  const element = h("div");
  const loaded = kept("rows", { length: 0 });
  const sortBy = (name) => change({ sort: asked.sort === name ? `-${name}` : name });
  const headingOf = (column) =>
    UNSORTABLE.includes(column.name) && column.role === "run"
      ? h("th", titleOf(column))
      : sorterHeading(column.name, titleOf(column), asked.sort, sortBy);
  async function fetchMore() {
    const { items, next } = await get("results", { ...asked, limit: PAGE, cursor: found.next });
    found.items.push(...items);
    found.next = next;
    loaded.length = Math.max(loaded.length, found.items.length);
  }
  function draw() {
    const { shown } = chosenColumns(found.columns, found.items, layout);
    const more = () => element.ariaBusy !== "true" && load(element, () => fetchMore().then(draw));
    return [
      table(
        [
          box("Pick all that are shown", found.items, () => fill(element, draw())),
          ...shown.map(headingOf),
        ],
        found.items,
        (item) =>
          row(box("Pick for comparison", [item]), ...shown.map((each) => cellOf(each, item))),
        Infinity,
      ),
      found.next &&
        h(
          "button.more",
          { type: "button", "data-key": "more", onclick: more },
          `Load more of the other ${count(Math.max(1, found.total - found.items.length))}`,
        ),
    ];
  }
  while (found.next && found.items.length < loaded.length) await fetchMore();
  return fill(element, draw());
}

/** One small plot for each field, of all the rows that have the metric. */
async function plots(asked, metric, fields) {
  const isPlotted = (item) => typeof valueIn(item, metric) === "number";
  const isFalling = asked.sort === `-${metric}`;
  const { items, total } = await getRows(
    { ...asked, sort: isFalling ? asked.sort : metric },
    (rows) => rows.length < MOST_PLOTTED && valueIn(rows.at(-1), metric) !== undefined,
  );
  const rows = items.filter(isPlotted);
  if (!rows.length) return nothing("No row has a finite value of this metric.");
  const markOf = (field) => (item) => ({
    x: valueIn(item, field),
    y: item[metric],
    spread: Number(valueIn(item, `${metric}.std`)) || 0,
    tip: () =>
      tipOf(rowLabel(item, [field, ...fields.filter((other) => other !== field)]), [
        [clip(metricTitle(metric), 40), measure(item[metric])],
      ]),
    choose: () => (location.hash = link("compare", null, { row: referencesOf(item) })),
  });
  const plot = (field) =>
    h(
      "figure",
      h("figcaption", nameCode(field)),
      scatter(`${metricTitle(metric)} against ${field}`, rows.map(markOf(field))),
    );
  const note =
    items.length >= MOST_PLOTTED && isPlotted(items.at(-1))
      ? `Only the ${count(rows.length)} ${isFalling ? "highest" : "lowest"} are plotted.`
      : `Not plotted: ${plural(total - rows.length, "row")} without a finite value.`;
  return [h("div.plots", fields.map(plot)), rows.length < total && h("footer", h("p.muted", note))];
}

function csvButton(asked, shown, layout, signal) {
  const isChosen = layout.show.length + layout.hide.length > 0;
  const column = isChosen && shown.map(({ name }) => name).filter((name) => name !== "runs");
  const label = (text) => fill(control, icon("download"), text);
  async function download() {
    control.disabled = true;
    try {
      const file = await getCsv({ ...asked, column }, signal, (rows) => label(`${count(rows)}…`));
      const href = URL.createObjectURL(file);
      h("a", { href, download: "results.csv" }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    } catch (error) {
      if (!signal.aborted) tell("The CSV could not be downloaded", error);
    }
    label("CSV").disabled = false;
  }
  const control = button("download", "CSV", download);
  return control;
}

function checkpointChoice(best, metrics) {
  const own = metrics.filter((name) => name !== metricTitle(name));
  const choices = new Map([
    ["At the end", null],
    ...own.flatMap((name) => [
      [`At the lowest ${metricTitle(name)}`, name],
      [`At the highest ${metricTitle(name)}`, `-${name}`],
    ]),
  ]);
  if (![...choices.values()].includes(best)) choices.set(`At the best ${best}`, best);
  const [chosen] = [...choices].find(([, value]) => value === best);
  const choose = (text) => change({ best: choices.get(text) });
  return choices.size > 1 && select("Checkpoint", [...choices.keys()], chosen, choose);
}

function noRuns(view) {
  // Someone who opens an empty registry is better served by the first steps.
  if (view === "") location.replace(link("overview"));
  return state(
    "results",
    "No runs yet",
    "Each run gets a row here, with its settings and its metrics.",
    linkButton("overview", "How to begin", link("overview")),
  );
}

async function contents({ view, query, signal }, box) {
  const filters = filtersOf(query);
  const layout = { show: query.getAll("show"), hide: query.getAll("hide") };
  const asked = {
    ...filters,
    sort: query.get("sort"),
    best: query.get("best"),
    group_over: query.getAll("group_over"),
    all_fields: layout.show.length > 0,
  };
  const found = await get("results", { ...asked, limit: PAGE });
  if (!found.total)
    return Object.values(filters).flat().length
      ? nothingMatches(filters, found.hints, change)
      : noRuns(view);

  const chosen = chosenColumns(found.columns, found.items, layout);
  const [metrics, fields] = [namesOf(found.columns, "metric"), namesOf(chosen.shown, "field")];
  const metric = query.get("metric") ?? usualMetric(metrics);
  const isPlot = query.get("as") === "plot";
  const allColumns = async () =>
    (await get("results", { ...asked, all_fields: true, limit: 1 })).columns;
  const header = h(
    "header",
    h(
      "p",
      h("b", plural(found.total, asked.group_over.length ? "group" : "run")),
      chosen.hidden > 0 && h("span.muted", ` · ${plural(chosen.hidden, "column")} hidden`),
    ),
    h(
      "div.tools",
      isPlot && metric && select("Metric", metrics, metric, (name) => change({ metric: name })),
      checkpointChoice(asked.best, metrics),
      button("columns", "Columns", () => chooseColumns(allColumns, chosen, change)),
      csvButton(asked, chosen.shown, layout, signal),
    ),
  );
  if (!isPlot) return [header, await grid(asked, found, layout, box)];
  if (!metric || !fields.length)
    return [header, nothing("A plot needs a metric, and a field that varies.")];
  return [header, lazy(() => plots(asked, metric, fields))];
}

export async function resultsView(address) {
  const { query } = address;
  const { tool, box } = picker(query);
  const grouping = segments(
    "Rows",
    [
      ["", "Runs"],
      ["seeds", "Group seeds"],
    ],
    query.has("group_over") ? "seeds" : "",
    // The two tables have different columns, so the order may not carry over.
    (value) => change({ group_over: value, sort: null }),
  );
  const form = segments(
    "Show as",
    [
      ["", "Table"],
      ["plot", "Plot"],
    ],
    query.get("as") ?? "",
    (value) => change({ as: value }),
  );
  return [
    heading("Results", null, tool),
    h("div.filters", filterBox(filtersOf(query), change), grouping, form),
    h(
      "section.card.results",
      { "aria-label": "Results" },
      lazy(() => contents(address, box)),
    ),
    address.view === "" && lazy(welcome),
  ];
}
