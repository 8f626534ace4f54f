// The filters of a search or of the table of results: typing them, and what to say when nothing matches.
import { get } from "../lib/api.js";
import { fill, form, h } from "../lib/dom.js";
import { clip, sentence } from "../lib/format.js";
import { icon } from "./icons.js";
import { button, iconButton, state } from "./parts.js";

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
const MOST_COMPLETIONS = 20;

/** Each filter of an address, as an array of values. */
export const filtersOf = (query) =>
  Object.fromEntries(FILTERS.map((name) => [name, query.getAll(name)]));

/** "tag:best" is that filter, and anything else a condition on a field. */
function withTerm(filters, term) {
  const [, prefix, rest] = /^(\w+):(.+)/.exec(term) ?? [];
  if (prefix === "kind" && filters.kind) return { ...filters, kind: rest.trim(), state: null };
  // Only runs and checkpoints have a state.
  if (prefix === "state" && filters.kind && filters.kind !== "checkpoint")
    return { ...filters, kind: "run", state: [rest.trim()] };
  const [name, value] = FILTERS.includes(prefix) ? [prefix, rest.trim()] : ["where", term];
  return {
    ...filters,
    [name]: REPEATING.includes(name) ? [...new Set([...filters[name], value])] : [value],
  };
}

/** The names that a condition may use. They are a convenience, so a failure gives none. */
async function namesWithin(filters) {
  const kind = filters.kind ?? "run";
  const scope = { ...filters, kind: kind !== "any" && kind, where: null, state: null };
  const { columns = [] } = await get("fields", scope).catch(() => ({}));
  const hasMetrics = filters.kind !== "model" && filters.kind !== "run";
  return columns
    .filter(({ role }) => role === "field" || (role !== "run" && hasMetrics))
    .map(({ name }) => name);
}

/** Completes the field of the condition that is being typed. */
function completions(text, names) {
  const [, before, word] = /^(.*?)([^\s=!<>]*)$/.exec(text);
  if (/[=!<>]\s*$/.test(before)) return [];
  return names
    .filter((name) => name.toLowerCase().includes(word.toLowerCase()))
    .slice(0, MOST_COMPLETIONS)
    .map((name) => h("option", { value: before + name }));
}

/** `filters` has a `kind` only in a search. `apply` is given the changed filters. */
export function filterBox(filters, apply) {
  const chip = (name) => (value) => {
    const text =
      name === "where" ? value : `${name}:${value.replace(/^([0-9a-f]{8})[0-9a-f]{56}$/, "$1")}`;
    const remove = () =>
      apply({ ...filters, [name]: filters[name].filter((other) => other !== value) });
    return h(
      "span.badge.accent",
      h("code", clip(text, 80)),
      iconButton("close", `Remove ${text}`, remove, { "data-key": "filter" }),
    );
  };
  const options = h("datalist", { id: "fields" });
  let names;
  async function complete() {
    const known = await (names ??= namesWithin(filters));
    fill(options, completions(input.value, known));
  }
  const input = h("input", {
    "aria-label": "Add a filter",
    "data-key": "filter",
    placeholder: "Filter, as in  lr<1e-3   val_loss<2   tag:best   under:NAME   state:failed",
    list: "fields",
    required: true,
    autocomplete: "off",
    spellcheck: "false",
    oninput: complete,
  });
  return form(
    "form.terms",
    () => apply(withTerm(filters, input.value.trim())),
    input,
    options,
    FILTERS.map((name) => filters[name].map(chip(name))),
    icon("search"),
  );
}

/** `hints` are the service's, about conditions whose field is unknown. */
export function nothingMatches(filters, hints = [], apply, ...extras) {
  function advice({ condition, message, suggestions }) {
    const mend = (better) => () =>
      apply({
        ...filters,
        where: filters.where.map((line) => line.replace(condition, () => better)),
      });
    return h(
      "div.hint",
      h("p", h("code", clip(condition, 80)), `: ${sentence(message)}.`),
      h(
        "div.tools",
        suggestions.map((better) => button(null, better, mend(better))),
      ),
    );
  }
  return state(
    "search",
    "Nothing matches",
    !hints.length && "Every filter must be met, and what lacks a field meets no condition on it.",
    hints.map(advice),
    extras,
  );
}
