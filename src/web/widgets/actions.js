// What a writer can do: name, tag, pin and invalidate.
import { refresh } from "../lib/address.js";
import { get, Refusal, send } from "../lib/api.js";
import { fill, form, h } from "../lib/dom.js";
import { count, plural, shortId } from "../lib/format.js";
import { button, errorNotice, iconButton, lazy, row, table, uriText } from "./parts.js";

const labelled = (text, control, hint) =>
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
function ask(title, content, confirm, act) {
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

export function nameDialog(target) {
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
    await send("PUT", pathOf(name), { id: target.id, expect: held?.id });
  }
  const present = (name) =>
    h(
      "span.badge.accent",
      name,
      iconButton("close", `Remove the name ${name}`, () => perform(send("DELETE", pathOf(name)))),
    );
  const content = [
    target.names.length > 0 && h("p.facts", target.names.map(present)),
    labelled("New name", input, "Such as summarizer@prod. It works wherever an ID does."),
  ];
  ask("Name", content, h("button.button.primary", "Save"), save);
}

export function tagDialog(node) {
  const tags = h("input", { value: node.tags.join(" "), spellcheck: "false" });
  const note = h("textarea", { rows: 4 }, node.note);
  const noteAtFirst = note.value;
  function save() {
    const wanted = [...new Set(tags.value.split(/[\s,]+/).filter(Boolean))];
    return send("PATCH", `nodes/${node.id}`, {
      add_tags: wanted.filter((tag) => !node.tags.includes(tag)),
      remove_tags: node.tags.filter((tag) => !wanted.includes(tag)),
      note: note.value === noteAtFirst ? null : note.value,
    });
  }
  ask(
    "Tags and note",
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

export const undoButton = (invalidation) =>
  button(null, "Undo", () => perform(send("POST", `invalidations/${invalidation.id}/undo`)));

export function invalidateDialog(node, label) {
  const reason = h("input", { required: true, autofocus: true, maxlength: 1000 });
  const confirm = h("button.button.danger", { disabled: true }, "Invalidate");
  let others = [];
  const preview = lazy(async () => {
    const reply = await get(`nodes/${node.id}/invalidate`, { limit: 50 });
    const { counts, items, next } = reply;
    others = [...new Set(reply.other_claims.map((claim) => claim.author))];
    const tally = ([name, amount]) =>
      h("p", h("strong", count(amount)), plural(amount, name.slice(0, -1)).split(" ")[1]);
    const rowOf = (item) =>
      row(
        h("span.muted", item.kind),
        item.uri ? uriText(item.uri) : h("span.clipped", `held by ${item.holder}`),
      );
    confirm.disabled = false;
    return [
      h("div.tally", Object.entries(counts).map(tally)),
      others.length > 0 && h("p", `This stops the running jobs of ${others.join(", ")}.`),
      items.length > 0 &&
        h(
          "div.touched",
          { tabindex: 0 },
          table(null, items, rowOf),
          next && h("p.nothing", "and more"),
        ),
    ];
  });
  const text = h(
    "p.muted",
    "What was made at or below it will no longer be offered, and its claims end. No file is deleted, and this can be undone.",
  );
  ask(`Invalidate ${label}`, [text, preview, labelled("Reason", reason)], confirm, () =>
    send("POST", `nodes/${node.id}/invalidate`, {
      reason: reason.value,
      end_claims: others.length > 0,
    }),
  );
}
