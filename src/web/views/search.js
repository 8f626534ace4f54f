import { changed, currentAddress, go, kept, link, remember } from "../lib/address.js";
import { get } from "../lib/api.js";
import { columnsFor, sorted } from "../widgets/columns.js";
import { fill, h } from "../lib/dom.js";
import { filterBox, filtersOf, nothingMatches } from "../widgets/filters.js";
import { clip, count, plural } from "../lib/format.js";
import { icon } from "../widgets/icons.js";
import { byId, lookUp, subjectOf } from "../lib/labels.js";
import { untilFree } from "../lib/patience.js";
import {
  heading,
  lazy,
  linkButton,
  load,
  row,
  segments,
  sorterHeading,
  table,
} from "../widgets/parts.js";

const PAGE = 100;
const KINDS = [
  ["model", "Models"],
  ["run", "Runs"],
  ["checkpoint", "Checkpoints"],
  ["corpus", "Corpora"],
  ["any", "All"],
];

function searchFor(filters) {
  const { query } = currentAddress();
  const isSameKind = filters.kind === (query.get("kind") || "model");
  go(link("search", null, { ...filters, sort: isSameKind && query.get("sort") }));
}

function filterBar(filters) {
  const kinds = KINDS.some(([kind]) => kind === filters.kind)
    ? KINDS
    : [...KINDS, [filters.kind, clip(filters.kind, 20)]];
  return h(
    "div.filters",
    segments("Kind", kinds, filters.kind, (kind) => searchFor({ ...filters, kind, state: null })),
    filterBox(filters, searchFor),
  );
}

/** The service can sort the nodes of one kind by a metric. Any other order is applied here, to the rows
 * loaded so far. */
const sortsOnServer = (kind) => (sort) => kind !== "any" && /^-?metrics\./.test(sort);

async function results(filters, firstSort, picked, compare) {
  let sort = firstSort;
  const isServerSort = sortsOnServer(filters.kind);
  const query = {
    ...filters,
    kind: filters.kind !== "any" && filters.kind,
    ...(isServerSort(sort) ? { sort } : { order: "newest" }),
  };
  const [items, nodes, loaded] = [[], new Map(), kept("rows", { length: 0 })];
  const [element, summary, total] = [h("div"), h("span.muted"), h("b")];
  let next = null;
  let varying = []; // null if it could not be found out

  async function fetchPage() {
    const page = await get("nodes", { ...query, defaults: true, limit: PAGE, cursor: next });
    for (const pair of byId(page.items)) nodes.set(...pair);
    const parents = (node) => Object.values(node.parents);
    await lookUp(
      page.items.flatMap((node) => [...parents(node), node.model]),
      nodes,
    );
    await lookUp(
      page.items.flatMap((node) => parents(subjectOf(nodes, node.id))),
      nodes,
    );
    items.push(...page.items);
    next = page.next;
    loaded.length = Math.max(loaded.length, items.length);
    return page;
  }

  function sortBy(key) {
    const wasServerSort = isServerSort(sort);
    sort = sort === key ? `-${key}` : key;
    if (wasServerSort || isServerSort(sort)) return go(changed({ sort }));
    remember({ sort });
    fill(element, grid());
  }

  function pick(id, box) {
    if (box.checked) picked.add(id);
    else picked.delete(id);
    if (picked.size > 2) {
      const [oldest] = picked;
      picked.delete(oldest);
      for (const each of element.querySelectorAll(":checked"))
        each.checked = picked.has(each.value);
    }
    remember({ pick: [...picked] });
    compare([...picked]);
  }

  function grid() {
    const { columns, omitted } = columnsFor(items, nodes, varying ?? []);
    const direction = sort.startsWith("-") ? -1 : 1;
    const sorter = columns.find(({ key }) => key === sort.replace(/^-/, ""));
    const headingOf = ({ key, title }) => sorterHeading(key, title, sort, sortBy);
    const box = ({ id }) =>
      h("input", {
        type: "checkbox",
        value: id,
        checked: picked.has(id),
        "aria-label": "Pick for comparison",
        onchange: (event) => pick(id, event.target),
      });
    const isLocal = sorter && !isServerSort(sort);
    fill(
      summary,
      next &&
        (isLocal
          ? `Sorted within the newest ${count(items.length)}. `
          : `The first ${count(items.length)} are shown. `),
      omitted > 0 && `${plural(omitted, "more field")} differ. `,
      next && !varying && "Other fields may differ in the rest.",
    );
    const more = () => element.ariaBusy !== "true" && load(element, () => fetchPage().then(grid));
    return [
      table(
        [h("span.unseen", "Pick"), ...columns.map(headingOf)],
        isLocal ? sorted(items, sorter, direction) : items,
        (node) => row(box(node), ...columns.map(({ cell }) => cell(node))),
        Infinity,
      ),
      next && h("button.more", { type: "button", "data-key": "more", onclick: more }, "Load more"),
    ];
  }

  async function learnWhatVaries() {
    const before = columnsFor(items, nodes, []);
    const scope = { ...filters, kind: query.kind, state: filters.kind === "run" && filters.state };
    varying = (await get("fields", scope).catch(() => null))?.columns ?? null;
    const after = varying && columnsFor(items, nodes, varying);
    const keysOf = (made) => [made?.omitted, made?.columns.map(({ key }) => key)].join();
    if (keysOf(after) === keysOf(before)) return;
    await untilFree(element);
    fill(element, grid());
  }

  const { hints } = await fetchPage();
  if (!items.length)
    return nothingMatches(
      filters,
      hints,
      searchFor,
      hints &&
        linkButton(
          "results",
          "Try it on the results",
          link("results", null, { ...filters, kind: null }),
        ),
    );
  while (next && items.length < loaded.length) await fetchPage();
  if (next) learnWhatVaries();
  const noun = filters.kind === "any" ? "node" : filters.kind;
  fill(total, `${plural(items.length, noun)}${next ? " and more" : ""}`);
  // Counting a great many takes longer than the first page, and may be cut off.
  if (next)
    get("nodes", { ...query, count: true, limit: 1 }).then(
      (page) => fill(total, plural(page.total, noun)),
      () => {},
    );
  return [h("header", h("p", total, " ", summary)), fill(element, grid())];
}

export async function searchView({ query }) {
  const filters = {
    kind: query.get("kind") || "model",
    ...filtersOf(query),
  };
  const tool = h("span");
  const compare = ([from, to]) =>
    fill(
      tool,
      h(
        `a.button${to ? ".primary" : ""}`,
        { href: to && link("diff", null, { from, to }), "aria-disabled": !to && "true" },
        icon("compare"),
        to ? "Compare" : from ? "Pick one more" : "Pick two to compare",
      ),
    );
  const picked = new Set(query.getAll("pick").slice(-2));
  compare([...picked]);
  return [
    heading("Search", null, tool),
    filterBar(filters),
    h(
      "section.card.results",
      { "aria-label": "Results" },
      lazy(() => results(filters, query.get("sort") ?? "", picked, compare)),
    ),
  ];
}
