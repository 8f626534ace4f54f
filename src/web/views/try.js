// Identifies a pasted config, and stores nothing. The text may hold secrets, so it stays out of the address.
import { kept, refresh, remember } from "../lib/address.js";
import { exchange, get, getAll, getNode, Refusal, send } from "../lib/api.js";
import { changeTable } from "./diff.js";
import { form, h } from "../lib/dom.js";
import { isObject, keysOf } from "../lib/fields.js";
import { budgetText, sentence } from "../lib/format.js";
import { byId, labelAll, lookUp, STAGES, stagesAbove } from "../lib/labels.js";
import {
  badge,
  button,
  card,
  fieldCode,
  heading,
  idChip,
  kindIcon,
  load,
  nodeLink,
  nothing,
  notice,
  row,
  select,
  state,
  table,
  valueCode,
} from "../widgets/parts.js";
import { verdict } from "../widgets/verdict.js";

const REASONS = {
  secrets: "A secret, which is never hashed or stored",
  budget: "The budget, which belongs to the run",
  clear: "It does not affect the result",
  defaults: "It equals its default",
  count_or_fraction: "Here 1.0 means all, and 1 means one",
  unordered: "Its order does not count",
  ordered: "The order of these keys counts",
  reference: "Another field refers to it, so nothing is cleared",
  schema: "Normalized by the schema",
};

const EXAMPLE = {
  profile: "default",
  corpus: "content_id: sha256:9f2c41d7\ntokenizer: char\n",
  model:
    "architecture:\n  layers: 2\ntraining:\n  num_epochs: 20\n  lr: 2e-3\noutput_dir: /runs/monday\n",
  parents: "",
};
const MEMBERS = ["corpus", "model", "parents"];

/** JSON text, which must never become a JavaScript value: that would turn 1.0 into 1, and change the ID. */
async function jsonOf(draft, member) {
  const type = /^\s*[{[]/.test(draft[member]) ? "application/json" : "application/yaml";
  try {
    return await exchange("POST", "parse", { body: draft[member], type });
  } catch (error) {
    throw new Refusal(error.status, `In the ${member}: ${error.message}`);
  }
}

async function explain(draft) {
  const members = MEMBERS.filter((member) => draft[member].trim());
  const texts = await Promise.all(
    members.map(async (member) => `"${member}":${await jsonOf(draft, member)}`),
  );
  return send(
    "POST",
    "explain",
    `{${[`"profile":${JSON.stringify(draft.profile)}`, ...texts].join()}}`,
  );
}

/** A stored config with what the rules took from it put back. */
function restored(node) {
  const config = structuredClone(node.config);
  for (const [pointer, value] of Object.entries(node.taken ?? {})) {
    const keys = keysOf(pointer);
    const holder = keys
      .slice(0, -1)
      .reduce((object, key) => object && Object.hasOwn(object, key) && object[key], config);
    if (isObject(holder) && !(keys.at(-1) in holder)) holder[keys.at(-1)] = value;
  }
  return config;
}

async function draftFrom(reference) {
  const path = `nodes/${encodeURIComponent(reference)}`;
  const [model, above] = await Promise.all([get(path), get(`${path}/ancestors`, { depth: 3 })]);
  const stages = await Promise.all(
    stagesAbove(byId(above.items), model).map(({ id }) => getNode(id)),
  );
  const parents = Object.entries(model.parents).filter(([role]) => role !== "encoded");
  const text = (value) => JSON.stringify(value, null, 2);
  return {
    profile: model.rules,
    corpus: text(Object.fromEntries(stages.flatMap((stage) => Object.entries(restored(stage))))),
    model: text(restored(model)),
    parents: parents.length ? text(Object.fromEntries(parents)) : "",
    isAsked: true,
  };
}

function idTable({ ids, budget }, stored) {
  const standing = (id) =>
    stored.has(id) ? nodeLink(id, stored.get(id).names[0] ?? "stored") : badge("new", "accent");
  const rowOf = (kind) =>
    row(
      h("span.facts", kindIcon(kind), kind, kind === "run" && h("span.muted", budgetText(budget))),
      idChip(ids[kind]),
      standing(ids[kind]),
    );
  return table(
    null,
    STAGES.filter((kind) => ids[kind]),
    rowOf,
  );
}

function stepTable(steps) {
  const change = ({ from, to }) => [
    from !== undefined && valueCode(from),
    to !== undefined && [" → ", valueCode(to)],
  ];
  const rowOf = (step) =>
    row(fieldCode(step.pointer), change(step), h("span.muted", REASONS[step.rule] ?? step.rule));
  return steps.length
    ? h("div.fields", table(null, steps, rowOf))
    : nothing("No rule applied: every field counts.");
}

function nearestList(nearest, nodes) {
  const labels = labelAll(nearest.map(({ id }) => nodes.get(id)));
  const entry = ({ id, changes, total }, i) =>
    h(
      "details.near",
      { open: i === 0 },
      h(
        "summary",
        nodeLink(id, labels.get(id)),
        badge(
          changes.length ? `differs in ${total}` : "the same",
          changes.length ? "plain" : "good",
        ),
      ),
      changes.length > 0 && changeTable(["Stored", "Yours"], changes),
    );
  return nearest.length ? nearest.map(entry) : nothing("No stored model is near.");
}

async function report(draft) {
  const answer = await explain(draft);
  const nodes = await lookUp([...Object.values(answer.ids), ...answer.nearest.map(({ id }) => id)]);
  return [
    answer.warnings.map(({ pointer, detail }) =>
      notice(
        "warn",
        h("p", pointer && [fieldCode(pointer), ": "], pointer ? detail : sentence(detail)),
      ),
    ),
    answer.next && verdict(answer.next),
    card("Nearest stored models", nearestList(answer.nearest, nodes)),
    card("IDs", idTable(answer, nodes)),
    card("What the rules did", [
      stepTable(answer.steps),
      answer.schedule && h("footer", h("p.muted", `Schedule: ${answer.schedule.reason}.`)),
    ]),
  ];
}

export async function tryView({ query }) {
  const from = query.get("from");
  // A variation has a draft of its own, so that its parents and its profile get into no other config.
  const place = from ? kept("try") : kept("try", {}, "session");
  const [profiles, draft] = await Promise.all([
    getAll("profiles", {}, 1000),
    place.draft ?? (from ? draftFrom(from) : { ...EXAMPLE }),
  ]);
  place.draft = draft;
  draft.profile = query.get("profile") ?? draft.profile;
  const profile = select(
    "Profile",
    [...new Set([...profiles.items.map(({ name }) => name), draft.profile])],
    draft.profile,
    (name) => remember({ profile: (draft.profile = name) }),
  );
  const output = h(
    "div.stack",
    { "aria-live": "polite" },
    h(
      "div.card",
      state(
        "flask",
        "What would expid make of it?",
        "See its IDs, what is cleared and why, and the nearest stored model.",
      ),
    ),
  );
  function identify() {
    output.classList.remove("stale");
    draft.isAsked = true;
    load(output, () => report(draft));
  }
  function startOver() {
    delete place.draft;
    remember({ profile: null });
    refresh();
  }
  function editor(member, title, rows, placeholder) {
    const oninput = (event) => (draft[member] = event.target.value);
    const onkeydown = (event) =>
      event.key === "Enter" && (event.ctrlKey || event.metaKey) && identify();
    return h(
      "label.labelled",
      h("b", title),
      h(
        "textarea.code",
        { rows, placeholder, spellcheck: "false", wrap: "off", oninput, onkeydown },
        draft[member],
      ),
    );
  }

  // Parents change every ID, so where there are some they come first, and cannot be overlooked.
  const parents = editor("parents", "Other parents", 3, "init: a checkpoint's ID");
  const editors = form(
    "form.card.editors",
    identify,
    h(
      "div.inline",
      h("label.inline", h("b", "Profile"), profile),
      h("button.button.primary", { title: "Ctrl+Enter" }, "Identify"),
    ),
    draft.parents && parents,
    editor("model", "Model", 16),
    editor("corpus", "Corpus", 7, "content_id: what 'expid hash' prints"),
    !draft.parents && parents,
  );
  editors.addEventListener("input", () => output.classList.add("stale"));
  if (draft.isAsked) identify();
  return [
    heading(
      "Try a config",
      "Paste JSON or YAML. Nothing is stored.",
      button(null, "Start over", startOver),
    ),
    h("div.columns.workbench", editors, output),
  ];
}
