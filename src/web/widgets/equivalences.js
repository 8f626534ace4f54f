// Equivalences: which models stand in for one another, and declaring that they may.
import { ask, labelled } from "./actions.js";
import { link } from "../lib/address.js";
import { get, mayWrite, send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { dotted } from "../lib/fields.js";
import { count, plural } from "../lib/format.js";
import { labelsFor } from "../lib/labels.js";
import { badge, button, card, command, lazy, nodeLink, notice, row, table, when } from "./parts.js";

const MOST_GROUPS = 8;
const MOST_EQUIVALENTS = 100;

/** The models that may stand in for this one, as a card; or null if there are none. */
export async function equivalentsCard(model) {
  const { items, next } = await get(`nodes/${model.id}/equivalents`, { limit: MOST_EQUIVALENTS });
  const others = items.filter((item) => item.id !== model.id);
  if (!others.length) return null;
  const { labels } = await labelsFor(others.map((item) => item.id));
  const rowOf = ({ id }) =>
    row(
      nodeLink(id, labels.get(id)),
      h("a", { href: link("diff", null, { from: model.id, to: id }) }, "Differences"),
    );
  return card(
    "Equivalent models",
    [
      table(null, others, rowOf, 5),
      h("a.more", { href: link("equivalences") }, "All declarations"),
    ],
    h("span.muted", `${next ? "the first " : ""}${count(others.length)}, whose results serve it`),
  );
}

function undoDialog(equivalence) {
  const text = h(
    "p.muted",
    `${equivalence.author} gave the reason “${equivalence.reason}”. The models that it joins will no longer share results. What was resumed or fine-tuned from a borrowed result is invalidated, and the jobs that are making more of it are stopped.`,
  );
  ask("Undo the equivalence", text, h("button.button.danger", "Undo it"), () =>
    send("POST", `equivalences/${equivalence.id}/undo`),
  );
}

export async function equivalenceRows(items) {
  const { labels } = await labelsFor(items.flatMap(({ from, to }) => [from, to]));
  function rowOf(item) {
    const { from, to, profiles } = item;
    const sides = profiles
      ? `profile ${profiles.from} = ${profiles.to}`
      : [nodeLink(from, labels.get(from)), " = ", nodeLink(to, labels.get(to))];
    const harmless = [
      ...(item.changes ?? []).map(({ pointer }) => dotted(pointer)),
      ...item.any_value.map((pointer) => `any ${dotted(pointer)}`),
      ...item.inputs.map(({ name }) => `an edit to ${name}`),
    ].join(", ");
    return row(
      sides,
      !profiles
        ? h("a.clipped", { href: link("diff", null, { from, to }), title: harmless }, harmless)
        : "",
      h("p.reason", item.reason),
      [`${item.author} `, when(item.created)],
      item.undone
        ? badge("undone")
        : mayWrite()
          ? button(null, "Undo", () => undoDialog(item))
          : "",
    );
  }
  return items.map(rowOf);
}

/** What a model's first result that knows it has read, by name; or undefined. */
async function inputsOf(model) {
  const { items } = await get(`models/${model.id}/checkpoints`, { limit: 100 });
  return items.findLast((item) => item.inputs && !item.pending && !item.invalid)?.inputs;
}

/**
 * The files on which a hit must rest, or null if the page cannot know them. Other code, or a new
 * text in the config, may read files that the old results do not list. `expid equate` finds those
 * in the project, and the page can only take them from what both models have recorded.
 */
async function filesFor(models, changes) {
  const [older, newer] = await Promise.all(
    models.toSorted((a, b) => a.created.localeCompare(b.created)).map(inputsOf),
  );
  if (older && newer)
    return Object.fromEntries(
      Object.entries(newer).filter(([name]) => !Object.hasOwn(older, name)),
    );
  const mayNameFiles = ({ from, to }) =>
    [from, to].some((value) => ["string", "object"].includes(typeof value) && value !== null);
  return (older || newer) && changes.some(mayNameFiles) ? null : {};
}

async function joinedList({ count: total, groups }) {
  const shown = groups.slice(0, MOST_GROUPS);
  const { labels } = await labelsFor(shown.flat());
  const rowOf = (group) =>
    row(group.map((id, i) => [i > 0 && " = ", nodeLink(id, labels.get(id))]));
  return [
    h("p", `It joins ${plural(total, "stored model")}, and applies to later ones too.`),
    shown.length > 0 && h("div.touched", { tabindex: 0 }, table(null, shown, rowOf)),
  ];
}

function declareDialog(models) {
  const terms = { from: models[0].id, to: models[1].id };
  const reason = h("input", { required: true, autofocus: true, maxlength: 1000 });
  const confirm = h("button.button.primary", { disabled: true }, "Declare");
  const preview = lazy(async () => {
    const { changes, joined, claims } = await send("POST", "equivalences/preview", terms);
    const files = await filesFor(models, changes);
    const holders = claims.map((claim) => claim.holder).join(", ");
    const list = await joinedList(joined);
    if (files) terms.files = files;
    confirm.disabled = !files || claims.length > 0;
    return h(
      "div.preview",
      h("p", "Harmless from now on: ", h("b", changes.map((it) => dotted(it.pointer)).join(", "))),
      list,
      holders &&
        notice("warn", `It must wait until ${holders} are no longer training the same run.`),
      !files && [
        notice(
          "warn",
          "One of the two has recorded no inputs yet, and may read files that the other does not. Declare it in the project, where expid can note those files:",
        ),
        command(`expid equate ${terms.from.slice(0, 12)} ${terms.to.slice(0, 12)} --reason '...'`),
      ],
    );
  });
  const text = h(
    "p.muted",
    "Models that differ only in this way will share their results. It is your word, and a wrong one gives wrong results. It can be undone.",
  );
  const hint = "Why the result is the same. Each hit that rests on it shows this.";
  ask("Declare equivalent", [text, preview, labelled("Reason", reason, hint)], confirm, () =>
    send("POST", "equivalences", { ...terms, reason: reason.value }),
  );
}

/** For a diff: says that two models are equivalent, or offers a writer to declare it. */
export async function equivalenceTool(models) {
  const [first, second] = models;
  if (first.id === second.id || models.some((node) => node.kind !== "model")) return null;
  const { items } = await get(`nodes/${first.id}/equivalents`, { limit: MOST_EQUIVALENTS });
  if (items.some((item) => item.id === second.id))
    return h("a.badge.good", { href: link("equivalences") }, "equivalent");
  return mayWrite() && button("check", "Declare equivalent", () => declareDialog(models));
}
