// Which columns the table of results shows. The address keeps only what differs from the usual choice,
// as `show` and `hide`, so that a metric which appears later is still shown.
import { openDialog } from "./actions.js";
import { fill, form, h } from "../lib/dom.js";
import { clip, hasDigest } from "../lib/format.js";
import { button, lazy, table } from "./parts.js";
import { usualMetric } from "../lib/rows.js";

const MOST_FIELDS = 60;
const ROLES = new Map([
  ["metric", "metric"],
  ["field", "field"],
  ["position", ""],
  ["run", ""],
]);
const RARELY_WANTED = ["checkpoint", "model"];
const LAST = ["epoch", "step", "uri", "checkpoint", "model", "author", "created"];

const isChoosable = ({ name, role }) => ROLES.has(role) && name !== "members";

/** The names that are shown unless the user says otherwise. */
function usualNames(columns, rows) {
  const fields = columns.filter(({ role, varies }) => role === "field" && varies);
  const isUsual = ({ name, role }) =>
    role === "metric" ||
    (role !== "field" && !RARELY_WANTED.includes(name) && rows.some((row) => row[name] ?? false));
  return new Set(
    [...columns.filter(isUsual), ...fields.slice(0, MOST_FIELDS)].map(({ name }) => name),
  );
}

/** The columns to show, and how many that vary are not shown. A trainer logs many metrics, so only the
 * main one comes before the fields. */
export function chosenColumns(columns, rows, { show, hide }) {
  const all = columns.filter(isChoosable);
  const usual = usualNames(all, rows);
  const isShown = ({ name }) => show.includes(name) || (usual.has(name) && !hide.includes(name));
  const main = usualMetric(all.filter(({ role }) => role === "metric").map(({ name }) => name));
  function place({ name, role }) {
    if (LAST.includes(name)) return 4;
    if (role === "field") return rows.some((row) => hasDigest(row[name])) ? 3 : 1;
    return role === "run" || name === main ? 0 : 2;
  }
  return {
    usual,
    shown: all.filter(isShown).sort((a, b) => place(a) - place(b)),
    hidden: all.filter((each) => each.role !== "run" && each.varies && !isShown(each)).length,
  };
}

/** `getColumns` fetches every column that there is. `apply` is given `{show, hide}`. */
export function chooseColumns(getColumns, { usual, shown }, apply) {
  const chosen = new Set(shown.map(({ name }) => name));
  const submit = () =>
    apply({
      show: [...chosen].filter((name) => !usual.has(name)),
      hide: [...usual].filter((name) => !chosen.has(name)),
    });
  function rowOf({ name, role, varies }) {
    const onchange = ({ target }) => (target.checked ? chosen.add(name) : chosen.delete(name));
    const box = h("input", { type: "checkbox", checked: chosen.has(name), onchange });
    return h(
      "tr",
      h("td", h("label.inline", box, h("code.line", clip(name, 200)))),
      h("td.muted", varies ? ROLES.get(role) : "the same in all"),
    );
  }
  async function list() {
    const all = (await getColumns()).filter(isChoosable).sort((a, b) => b.varies - a.varies);
    const choices = h("div.choices");
    const narrow = (text) =>
      fill(
        choices,
        table(
          null,
          all.filter(({ name }) => name.toLowerCase().includes(text.toLowerCase())),
          rowOf,
          200,
        ),
      );
    const label = "Find a column";
    const oninput = ({ target }) => narrow(target.value);
    return h(
      "div.stack",
      h("div.labelled", h("input", { placeholder: label, "aria-label": label, oninput })),
      narrow(""),
    );
  }
  const tools = h(
    "div.tools",
    button(null, "Reset", () => apply({ show: [], hide: [] })),
    button(null, "Cancel", () => dialog.close()),
    h("button.button.primary", "Apply"),
  );
  const dialog = openDialog("Columns", form("form.stack", submit, lazy(list), tools));
}
