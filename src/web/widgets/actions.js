// What a writer can do: name, tag and pin. A page may be stale, so each write says what it
// expects to replace, and the service refuses it if a teammate has changed that since.
import { refresh, withQuery } from "../lib/address.js";
import { get, getNode, Refusal, send } from "../lib/api.js";
import { fill, form, h } from "../lib/dom.js";
import { shortId } from "../lib/format.js";
import { button, errorNotice, iconButton } from "./parts.js";

export const labelled = (text, control, hint) =>
  h("label.labelled", h("b", text), control, hint && h("small.muted", hint));

export function openDialog(title, ...content) {
  const dialog = h(
    "dialog.card",
    { "aria-label": title, onclose: () => dialog.remove() },
    h("h2", title),
    content,
  );
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** A dialog whose button runs `act`. A refusal is shown in place, and success refreshes the view. */
export function ask(title, content, confirm, act) {
  const complaint = h("div", { role: "alert" });
  const submit = () => act().then(refresh, (error) => fill(complaint, errorNotice(error)));
  const dialog = openDialog(
    title,
    form(
      "form.stack",
      submit,
      content,
      complaint,
      h(
        "div.tools",
        button(null, "Cancel", () => dialog.close()),
        confirm,
      ),
    ),
  );
}

export function tell(title, error) {
  const close = button(null, "Close", () => dialog.close());
  const dialog = openDialog(title, h("div.stack", errorNotice(error), h("div.tools", close)));
}

/** Runs a write that needs no confirmation. */
const perform = (write) => write.then(refresh, (error) => tell("That did not work", error));

/** `label` says in the title what is being named. */
export function nameDialog(target, label) {
  const pathOf = (name) => `names/${encodeURIComponent(name)}`;
  const input = h("input", {
    required: true,
    autofocus: true,
    maxlength: 128,
    spellcheck: "false",
  });
  let warnedOf = null;
  async function save() {
    const name = input.value.trim();
    const held = (await get("names", { prefix: name, limit: 1000 })).items.find(
      (item) => item.name === name,
    );
    if (held && held.id !== target.id && warnedOf !== `${name} ${held.id}`) {
      warnedOf = `${name} ${held.id}`;
      throw new Refusal(
        409,
        `That name stands for the ${held.kind} ${shortId(held.id)}. Save again to move it here.`,
      );
    }
    await send("PUT", pathOf(name), { id: target.id, expect: held?.id, expect_free: !held });
  }
  const remove = (name) => perform(send("DELETE", withQuery(pathOf(name), { expect: target.id })));
  const present = (name) =>
    h(
      "span.badge.accent",
      name,
      iconButton("close", `Remove the name ${name}`, () => remove(name)),
    );
  const content = [
    target.names.length > 0 && h("p.facts", target.names.map(present)),
    labelled("New name", input, "Such as summarizer@prod. It works wherever an ID does."),
  ];
  ask(`Name ${label}`, content, h("button.button.primary", "Save"), save);
}

export function tagDialog(node, label) {
  const tags = h("input", { value: node.tags.join(" "), spellcheck: "false" });
  const note = h("textarea", { rows: 4 }, node.note);
  const noteAtFirst = note.value;
  let expected = node.note ?? "";

  /** Shows the teammate's note, and keeps what has been typed. */
  async function explain(error) {
    if (error.status !== 409) throw error;
    expected = (await getNode(node.id)).note ?? "";
    const news = expected ? `changed the note to “${expected}”` : "removed the note";
    throw new Refusal(409, `Meanwhile somebody has ${news}. Save again to put yours in its place.`);
  }
  function save() {
    const wanted = [...new Set(tags.value.split(/[\s,]+/).filter(Boolean))];
    return send("PATCH", `nodes/${node.id}`, {
      add_tags: wanted.filter((tag) => !node.tags.includes(tag)),
      remove_tags: node.tags.filter((tag) => !wanted.includes(tag)),
      ...(note.value !== noteAtFirst && { note: note.value, expect_note: expected }),
    }).catch(explain);
  }
  ask(
    `Tags and note of ${label}`,
    [labelled("Tags", tags, "With spaces between them."), labelled("Note", note)],
    h("button.button.primary", "Save"),
    save,
  );
}

export function pinButton(result) {
  const toggle = () =>
    perform(
      send("PATCH", `${"run" in result ? "checkpoints" : "outputs"}/${result.id}`, {
        pinned: !result.pinned,
      }),
    );
  return iconButton("pin", "Pin, to keep it from clean-up", toggle, {
    "aria-pressed": String(result.pinned),
    "data-key": `pin ${result.id}`,
  });
}
