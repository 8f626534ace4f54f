// The headings and cells of the table of results.
import { h } from "../lib/dom.js";
import { count, hasDigest, measure, rounded, shortDigest, shortId } from "../lib/format.js";
import { valueIn } from "../lib/rows.js";
import { nameCode, nodeLink, stateBadge, uriText, valueCode, when } from "./parts.js";

const idLink = (id) => h("code", nodeLink(id));

function parentLink(pair) {
  const [role, id] = pair.split("=");
  return h("span", h("span.muted", role), " ", idLink(id));
}

/** The columns that are no fields or metrics: each one's title, and how to show a value. */
const OWN = new Map([
  ["run", ["Run", idLink]],
  ["runs", ["Runs", count]],
  ["name", ["Name", (name, row) => nodeLink(row.run, name)]],
  ["state", ["State", stateBadge]],
  ["inputs", ["Inputs", (id) => h("code", { title: id }, shortId(id))]],
  ["parents", ["Starts from", (text) => h("span.facts", text.split(" ").map(parentLink))]],
  ["epoch", ["Epoch", count]],
  ["step", ["Step", count]],
  ["uri", ["Location", uriText]],
  ["checkpoint", ["Checkpoint", idLink]],
  ["model", ["Model", idLink]],
  ["author", ["By", (author) => h("span.muted", author)]],
  ["created", ["Made", when]],
]);

export const titleOf = ({ name, role }) =>
  role === "field" || role === "metric" ? nameCode(name) : OWN.get(name)[0];

/** A metric, with its spread if the row is a group. */
function metricCell(row, name) {
  const spread = valueIn(row, `${name}.std`);
  const range =
    typeof spread === "number" &&
    `${row[`${name}.count`]} runs, from ${measure(row[`${name}.min`])} to ${measure(row[`${name}.max`])}`;
  return h(
    "code",
    { title: range || String(row[name]) },
    measure(row[name]),
    range && h("span.muted", ` ± ${Number(spread.toPrecision(2))}`),
  );
}

function fieldCell(value) {
  if (hasDigest(value)) return h("code.value", { title: value }, shortDigest(value));
  const isLong = typeof value === "number" && rounded(value) !== String(value);
  return isLong ? h("code.value.number", { title: value }, `≈${rounded(value)}`) : valueCode(value);
}

export function cellOf({ name, role }, row) {
  const value = valueIn(row, name);
  if (value === undefined || (value === null && role !== "field")) return "";
  if (role === "field") return fieldCell(value);
  return role === "metric" ? metricCell(row, name) : OWN.get(name)[1](value, row);
}
