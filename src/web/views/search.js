import { currentAddress, go, link, remember } from "../lib/address.js";
import { get } from "../lib/api.js";
import { columnsFor, sorted } from "../widgets/columns.js";
import { fill, form, h } from "../lib/dom.js";
import { clip, count, plural } from "../lib/format.js";
import { icon } from "../widgets/icons.js";
import { byId, lookUp, subjectOf } from "../lib/labels.js";
import { heading, iconButton, lazy, load, row, segments, state, table } from "../widgets/parts.js";

const PAGE = 100;
const KINDS = [
  ["model", "Models"],
  ["run", "Runs"],
  ["checkpoint", "Checkpoints"],
  ["corpus", "Corpora"],
  ["any", "All"],
];
const FILTERS = [
  "where",
  "tag",
  "under",
  "built_on",
  "state",
  "author",
  "profile",
  "since",
  "until",
  "facet",
  "fingerprint",
];
const REPEATING = ["where", "tag"];

/** "tag:best" is that filter, and anything else a condition on a field. */
function withTerm(filters, term) {
  const [, prefix, rest] = /^(\w+):(.+)/.exec(term) ?? [];
  if (prefix === "kind") return { ...filters, kind: rest.trim(), state: null };
  // Only runs and checkpoints have a state.
  if (prefix === "state" && filters.kind !== "checkpoint")
    return { ...filters, kind: "run", state: [rest.trim()] };
  const [name, value] = FILTERS.includes(prefix) ? [prefix, rest.trim()] : ["where", term];
  return {
    ...filters,
    [name]: REPEATING.includes(name) ? [...new Set([...filters[name], value])] : [value],
  };
}

function filterBar(filters) {
  const search = (changed) =>
    go(
      link("search", null, {
        ...changed,
        sort: changed.kind === filters.kind && currentAddress().query.get("sort"),
      }),
    );
  const chip = (name) => (value) => {
    const text =
      name === "where" ? value : `${name}:${value.replace(/^([0-9a-f]{8})[0-9a-f]{56}$/, "$1")}`;
    const remove = () =>
      search({ ...filters, [name]: filters[name].filter((other) => other !== value) });
    return h(
      "span.badge.accent",
      h("code", clip(text, 80)),
      iconButton("close", `Remove ${text}`, remove, { "data-key": "filter" }),
    );
  };
  const input = h("input", {
    "aria-label": "Add a filter",
    "data-key": "filter",
    placeholder: "Filter, as in  training.lr<1e-3   tag:best   under:NAME   state:failed",
    required: true,
    autocomplete: "off",
    spellcheck: "false",
  });
  const kinds = KINDS.some(([kind]) => kind === filters.kind)
    ? KINDS
    : [...KINDS, [filters.kind, clip(filters.kind, 20)]];
  return h(
    "div.filters",
    segments("Kind", kinds, filters.kind, (kind) => search({ ...filters, kind, state: null })),
    form(
      "form.terms",
      () => search(withTerm(filters, input.value.trim())),
      input,
      FILTERS.map((name) => filters[name].map(chip(name))),
      icon("search"),
    ),
  );
}

/** The service can sort checkpoints by a metric. Any other order is applied here, to the rows
 * loaded so far. */
const isServerSort = (sort) => /^-?metrics\./.test(sort);

async function results(filters, firstSort, compare) {
  let sort = firstSort;
  const query = {
    ...filters,
    kind: filters.kind !== "any" && filters.kind,
    ...(isServerSort(sort) ? { sort } : { order: "newest" }),
  };
  const [items, nodes, picked] = [[], new Map(), new Set()];
  const [element, summary, total] = [h("div"), h("span.muted"), h("b")];
  let next = null;

  async function fetchPage() {
    const page = await get("nodes", { ...query, limit: PAGE, cursor: next });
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
  }

  function sortBy(key) {
    const wasServerSort = isServerSort(sort);
    sort = sort === key ? `-${key}` : key;
    if (wasServerSort || isServerSort(sort)) return go(link("search", null, { ...filters, sort }));
    remember({ sort });
    fill(element, grid());
  }

  function pick(id, box) {
    if (box.checked) picked.add(id);
    else picked.delete(id);
    if (picked.size > 2) {
      const [oldest] = picked;
      picked.delete(oldest);
      element.querySelector(`[value="${oldest}"]`).checked = false;
    }
    compare([...picked]);
  }

  function grid() {
    const { columns, omitted } = columnsFor(items, nodes);
    const direction = sort.startsWith("-") ? -1 : 1;
    const sorter = columns.find(({ key }) => key === sort.replace(/^-/, ""));
    const headingOf = (column) =>
      h(
        "th",
        { "aria-sort": column === sorter && (direction < 0 ? "descending" : "ascending") },
        h(
          "button.sorter",
          { type: "button", "data-key": `sort ${column.key}`, onclick: () => sortBy(column.key) },
          column.title,
          icon("chevron"),
        ),
      );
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
      omitted > 0 && `${plural(omitted, "more field")} differ.`,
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

  await fetchPage();
  if (!items.length)
    return state(
      "search",
      "Nothing matches",
      "A node must meet every filter, and one that lacks a field meets no condition on it.",
    );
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
    ...Object.fromEntries(FILTERS.map((name) => [name, query.getAll(name)])),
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
  compare([]);
  return [
    heading("Search", null, tool),
    filterBar(filters),
    h(
      "section.card.results",
      { "aria-label": "Results" },
      lazy(() => results(filters, query.get("sort") ?? "", compare)),
    ),
  ];
}
