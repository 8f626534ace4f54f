// How far a running attempt has come.
import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { amountOf, budgetText, count, progressText, unitOf } from "../lib/format.js";

/** A bar with the part that the attempt resumed from, and the part that it has trained. If its
 * checkpoints do not count what its budget counts, there is no fraction, so only the position is given. */
export async function progress(claim, run) {
  if (run.kind !== "run") return null;
  const [{ items }, from] = await Promise.all([
    get(`runs/${run.id}/checkpoints`, { order: "newest", limit: 20 }),
    claim.from && get(`checkpoints/${claim.from}`),
  ]);
  const [budget, unit] = [run.config, unitOf(run.config)];
  const latest = items.find((item) => item.claim === claim.id) ?? from;
  if (!unit || latest?.[unit] === null)
    return latest && h("div.progress", h("span.muted", progressText({ ...latest, budget })));

  const reused = from?.[unit] ?? 0;
  const reached = Math.max(reused, latest?.[unit] ?? 0);
  const width = (amount) => ({ style: { width: `${(100 * amount) / amountOf(budget)}%` } });
  return h(
    "div.progress",
    h(
      "div.meter",
      { title: `Resumed from ${unit} ${count(reused)}` },
      h("i.reused", width(reused)),
      h("i", width(reached - reused)),
    ),
    h("span.muted", `${count(reached)} of ${budgetText(budget)}`),
  );
}
