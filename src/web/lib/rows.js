// Rows of the table of results, as GET /v1/results gives them.
import { exchange, get } from "./api.js";
import { withQuery } from "./address.js";
import { valueText } from "./fields.js";
import { clip, hasDigest, rounded, shortId } from "./format.js";

/** A column may be called "constructor", so only the row's own members count. */
export const valueIn = (row, name) => (Object.hasOwn(row, name) ? row[name] : undefined);

export const metricTitle = (name) => name.replace(/^metrics\./, "");

/** The metric to show first: a validation loss, or else any loss, or else the first. */
export const usualMetric = (names) =>
  [/(^|[._/])(e?val|valid\w*|test).*loss/i, /loss/i, /^/]
    .map((pattern) => names.find((name) => pattern.test(name)))
    .find(Boolean);

/** What stands for a row in an address, or for each row of a group: "RUN" or "RUN:INPUTS". */
export const referencesOf = (row) =>
  (row.members ?? [row.run]).map((run) => (row.inputs ? `${run}:${shortId(row.inputs)}` : run));

/** The rows that such references stand for, in their order, with every field; and their columns. */
export async function lookUpRows(references) {
  const runs = [...new Set(references.map((reference) => reference.split(":")[0]))];
  const batches = Map.groupBy(runs, (run, i) => Math.floor(i / 100));
  const tables = await Promise.all(
    [...batches.values()].map((ids) => getRows({ ids: ids.join(), all_fields: true })),
  );
  const byRun = Map.groupBy(
    tables.flatMap((table) => table.items),
    (row) => row.run,
  );
  // A run that is still training may have read more since, and so have other inputs by now.
  function rowsOf(reference) {
    const all = byRun.get(reference.split(":")[0]) ?? [];
    return all.find((row) => referencesOf(row)[0] === reference) ?? all;
  }
  const columns = tables.flatMap((table) => table.columns);
  return {
    rows: [...new Set(references.flatMap(rowsOf))],
    columns: [...new Map(columns.map((column) => [column.name, column])).values()],
  };
}

/** Pages of the table as one, for as long as `wantsMore` says of the rows so far. */
export async function getRows(query, wantsMore = () => true) {
  const table = await get("results", { ...query, limit: 1000 });
  while (table.next && wantsMore(table.items)) {
    const { items, next } = await get("results", { ...query, limit: 1000, cursor: table.next });
    table.items.push(...items);
    table.next = next;
  }
  return table;
}

/** All pages as one CSV file. The service writes it, and so decides what is safe in a spreadsheet. */
export async function getCsv(query, signal, onProgress) {
  const parts = [];
  let header, cursor;
  do {
    const path = withQuery("results", { ...query, format: "csv", limit: 1000, cursor });
    const onHeaders = (headers) => (cursor = headers.get("X-Next-Cursor"));
    const text = await exchange("GET", path, { signal, onHeaders });
    header ??= text.slice(0, text.indexOf("\r\n") + 2);
    if (!text.startsWith(header)) throw new Error("The columns changed meanwhile. Try again.");
    parts.push(text.slice(header.length));
    onProgress(1000 * parts.length);
  } while (cursor);
  // Without the byte order mark, Excel does not read it as UTF-8.
  return new Blob(["\ufeff", header, ...parts], { type: "text/csv" });
}

/** A row's name, or else its values in the first few of `fields`. A digest tells a reader nothing. */
export function rowLabel(row, fields) {
  const text = (value) => (typeof value === "number" ? rounded(value) : clip(valueText(value), 24));
  const terms = fields
    .filter((name) => valueIn(row, name) !== undefined && !hasDigest(row[name]))
    .slice(0, 3)
    .map((name) => `${clip(name.split(".").at(-1), 24)}=${text(row[name])}`);
  return row.name ?? (terms.join(" ") || shortId(row.run ?? row.members[0]));
}
