// Attempts at a run or a stage, and why they ended.
import { kept } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { duration, sentence } from "../lib/format.js";
import { badge, nothing, row, table, when } from "./parts.js";

const STATE_TONES = {
  running: "accent",
  finished: "good",
  stopped_early: "good",
  failed: "bad",
  invalidated: "bad",
};

const stateOf = (claim) => (claim.live ? "running" : (claim.outcome ?? "expired"));

/** When the holder was last heard from. Each heartbeat sets `expires` a TTL ahead. */
const lastHeartbeat = (claim) => new Date(new Date(claim.expires) - 1000 * claim.ttl);

/** A reason may have many lines, such as a traceback. The first and the last say the most. */
export function gist(detail) {
  const lines = detail.trim().split("\n");
  return lines.length > 1 ? `${lines[0]}: ${lines.at(-1)}` : lines[0];
}

export function attemptBadge(claim) {
  const state = stateOf(claim);
  return badge(state.replace("_", " "), STATE_TONES[state] ?? "warn");
}

export function attemptReason(claim) {
  const { detail } = claim;
  const silence = ["No heartbeat since ", when(lastHeartbeat(claim).toISOString())];
  if (stateOf(claim) === "expired")
    return h("p.reason", silence, ", so its launcher was killed or cut off");
  if (claim.outcome === "taken_over") return h("p.reason", silence, `, and ${detail} took over`);
  if (!detail?.includes("\n")) return detail && h("p.reason", sentence(detail));
  const place = kept(`reason ${claim.id}`, { isOpen: false });
  const ontoggle = (event) => (place.isOpen = event.target.open);
  return h(
    "details.reason",
    { open: place.isOpen, ontoggle },
    h("summary", sentence(gist(detail))),
    h("pre", detail),
  );
}

function lasted(claim) {
  const fellSilent = ["expired", "taken_over"].includes(stateOf(claim));
  const end = fellSilent ? lastHeartbeat(claim) : new Date(claim.ended ?? Date.now());
  return duration(end - new Date(claim.created));
}

/** A row. `subject` is the content of a cell that says what it attempted, or false for no such cell. */
export const attemptRow = (claim, subject) =>
  row(
    [h("b.clipped", { title: claim.holder }, claim.holder), h("span.muted", ` ${claim.author}`)],
    subject,
    h("div.outcome", attemptBadge(claim), attemptReason(claim)),
    lasted(claim),
    when(claim.created),
  );

export const attemptHeadings = (subject) => ["Holder", subject, "Outcome", "Lasted", "Began"];

/** `claims` are newest first. `budgetOf` gives the text of an attempt's budget; a stage has none. */
export function attemptTable(claims, budgetOf) {
  if (!claims.length) return nothing("Nobody has claimed it.");
  const rowOf = (claim) => attemptRow(claim, budgetOf?.(claim) ?? false);
  return table(attemptHeadings(budgetOf && "Budget"), claims, rowOf, 10);
}
