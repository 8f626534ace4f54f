// Invalidating and undoing. Each first shows which models and running jobs it concerns.
import { ask, labelled } from "./actions.js";
import { get, mayWrite, send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, plural } from "../lib/format.js";
import { fullLabel, labelsFor } from "../lib/labels.js";
import { button, lazy, nodeLink, notice, row, table, uriText, when } from "./parts.js";

function listing(title, items, total, rowOf) {
  const rest = total - items.length;
  return (
    items.length > 0 &&
    h(
      "section",
      { "aria-label": title },
      h("h3", title),
      h(
        "div.touched",
        { tabindex: 0 },
        table(null, items, rowOf, items.length),
        rest > 0 && h("p.nothing", `and ${count(rest)} more`),
      ),
    )
  );
}

/** The counts, models and running jobs of either preview. `fate` says what becomes of the jobs. */
async function extent({ counts, models, running }, fate) {
  const { nodes, labels } = await labelsFor([...models, ...running.map((job) => job.node)]);
  const linkTo = (id) => nodeLink(id, fullLabel(nodes, labels, id));
  const tally = ([name, amount]) =>
    h("p", h("strong", count(amount)), plural(amount, name.slice(0, -1)).split(" ")[1]);
  return [
    h("div.tally", Object.entries(counts).map(tally)),
    listing(fate, running, running.length, (job) =>
      row(linkTo(job.node), h("span.muted.clipped", `${job.author} on ${job.holder}`)),
    ),
    listing("Models", models, counts.models, (id) => row(linkTo(id))),
  ];
}

export function invalidateDialog(node, label) {
  const reason = h("input", { required: true, autofocus: true, maxlength: 1000 });
  const confirm = h("button.button.danger", { disabled: true }, "Invalidate");
  let others = [];
  const preview = lazy(async () => {
    const reply = await get(`nodes/${node.id}/invalidate`, { limit: 50 });
    const shown = await extent(reply, "Running jobs that it stops");
    const results = reply.items.filter((item) => item.uri);
    others = [...new Set(reply.other_claims.map((claim) => claim.author))];
    confirm.disabled = false;
    return h(
      "div.preview",
      shown,
      listing("Results", results, reply.counts.checkpoints + reply.counts.outputs, (item) =>
        row(h("span.muted", item.kind), uriText(item.uri)),
      ),
      others.length > 0 && notice("warn", `This stops the running jobs of ${others.join(", ")}.`),
    );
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

function undoDialog(invalidation, origin) {
  const path = `invalidations/${invalidation.id}/undo`;
  const confirm = h("button.button.danger", { disabled: true }, "Undo all of it");
  const preview = lazy(async () => {
    const reply = await get(path);
    delete reply.counts.claims;
    const shown = await extent(reply, "Running jobs that are making it again, and go on");
    confirm.disabled = false;
    return h(
      "div.preview",
      shown,
      reply.still_invalid > 0 &&
        h("p", `Another invalidation still covers ${plural(reply.still_invalid, "more result")}.`),
    );
  });
  const text = h(
    "p.muted",
    `${invalidation.author} gave the reason “${invalidation.reason}”. An invalidation is undone as a whole, so all of this will be offered again.`,
  );
  ask(`Undo the invalidation of ${origin}`, [text, preview], confirm, () => send("POST", path));
}

/** Says that a node is invalid, or was and has been rebuilt. What is newer than an invalidation
 * above it is not concerned. */
export async function invalidationNotice(node) {
  const { invalidation } = node;
  if (!invalidation || (!node.invalid && node.created > invalidation.created)) return null;
  const { nodes, labels } = await labelsFor([invalidation.node]);
  // One that came of undoing an equivalence has that in place of a node.
  const origin = fullLabel(nodes, labels, invalidation.node);
  const where = origin &&
    invalidation.node !== node.id && [", at ", nodeLink(invalidation.node, origin)];
  return notice(
    node.invalid ? "bad" : "plain",
    h(
      "p",
      node.invalid ? h("b", "Invalidated") : [h("b", "Rebuilt"), " since an invalidation"],
      ` by ${invalidation.author} `,
      when(invalidation.created),
      where,
      `: ${invalidation.reason}`,
    ),
    mayWrite() &&
      button(null, "Undo", () => undoDialog(invalidation, origin ?? "what an equivalence lent")),
  );
}
