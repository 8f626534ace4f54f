// Events of the change feed, as sentences.
import { h } from "../lib/dom.js";
import { budgetText, plural, positionText } from "../lib/format.js";
import { icon } from "./icons.js";
import { labelAll, labelEach, lookUp, subjectOf } from "../lib/labels.js";
import { nodeLink, nothing, when } from "./parts.js";

const OUTCOMES = {
  finished: ["good", "check", "finished"],
  stopped_early: ["good", "check", "stopped early on"],
  failed: ["bad", "alert", "failed on"],
  taken_over: ["warn", "clock", "took over"],
  invalidated: ["bad", "ban", "ended the claim on"],
};

function correction({ pinned, missing }) {
  if (pinned !== undefined) return ["plain", "pin", pinned ? "pinned" : "unpinned"];
  return missing
    ? ["warn", "alert", "could not find"]
    : ["plain", "pencil", "corrected the record of"];
}

function creation({ kind, repeats, isCut }) {
  const many = repeats > 1 ? ` ${isCut ? "at least " : ""}${plural(repeats, kind)}, lately` : "";
  return kind === "checkpoint"
    ? ["plain", "checkpoint", `recorded${many}`]
    : ["accent", "plus", `registered${many}`];
}

// For each action: a tone, an icon, the words before the node, and any after it.
const PHRASES = {
  "node.created": creation,
  "output.recorded": () => ["plain", "checkpoint", "recorded the output of"],
  "result.corrected": ({ detail }) => correction(detail),
  "checkpoints.corrected": () => ["plain", "pencil", "corrected the checkpoints of"],
  "result.overwritten": () => ["warn", "alert", "overwrote"],
  "result.deleted": () => ["plain", "close", "deleted"],
  "claim.taken": ({ detail }) => [
    "accent",
    detail.from ? "resume" : "run",
    detail.from ? "resumed" : "started",
    ` on ${detail.holder}`,
  ],
  "claim.synced": ({ detail }) => ["plain", "run", "synced", ` from ${detail.holder}`],
  "claim.ended": ({ detail }) => [
    ...OUTCOMES[detail.outcome],
    detail.detail && `: ${detail.detail}`,
  ],
  "invalidation.made": ({ detail }) => ["bad", "ban", "invalidated", `: ${detail.reason}`],
  "invalidation.undone": () => ["good", "check", "undid the invalidation of"],
  "equivalence.made": ({ detail }) => [
    "plain",
    "check",
    detail.to_profile
      ? `migrated the profile ${detail.from_profile} to ${detail.to_profile}`
      : "declared an equivalence for",
    `: ${detail.reason}`,
  ],
  "equivalence.undone": ({ node }) => ["bad", "ban", `undid an equivalence${node ? " for" : ""}`],
  "fingerprint.added": ({ detail }) => [
    "plain",
    "encoded",
    `added a ${detail.scheme} fingerprint to`,
  ],
  "name.set": ({ detail }) => [
    "plain",
    "tag",
    `${detail.was ? "moved" : "gave"} the name ${detail.name} to`,
  ],
  "name.removed": ({ detail }) => ["plain", "tag", `took the name ${detail.name} from`],
  "node.annotated": () => ["plain", "pencil", "annotated"],
};

/** For what concerns no node: "token.made" reads "made the token NAME". */
function otherPhrase({ action, detail }) {
  const [noun, verb] = action.split(".");
  return ["plain", "key", `${verb} the ${noun} ${detail?.name ?? ""}`];
}

/** Merges the nodes that one author created in a row into the latest such event. Stages created
 * along with a run are left out. */
function fold({ items, next }) {
  const folded = [];
  for (const event of items) {
    const last = folded.at(-1);
    const continues =
      event.action === "node.created" &&
      last?.action === event.action &&
      last.author === event.author;
    if (continues && last.kind === event.kind) last.repeats++;
    else if (!continues || last.kind !== "run" || event.kind === "checkpoint")
      folded.push({ ...event, repeats: 1 });
  }
  if (next && folded.length) folded.at(-1).isCut = true;
  return folded;
}

/** `events` is a page of events, newest first. `home` is the node whose page this is; its name is
 * not repeated. */
export async function activity(events, most, home) {
  const shown = fold(events).slice(0, most);
  if (!shown.length) return nothing("Nothing has happened yet.");
  const nodes = await lookUp(shown.map((event) => event.node));
  const labels = home ? labelAll(nodes.values()) : await labelEach(nodes.values());

  function mention(node) {
    const subject = subjectOf(nodes, node.id);
    if (node === subject) return node.id === home ? "it" : nodeLink(node.id, labels.get(node.id));
    const part = node.kind === "run" ? budgetText(node.config) : positionText(node.config);
    return subject.id === home
      ? nodeLink(node.id, part)
      : [`${part} of `, nodeLink(node.id, labels.get(subject.id))];
  }
  function entry(event) {
    const [tone, symbol, before, after] = (PHRASES[event.action] ?? otherPhrase)(event);
    const words = h(
      "p.words",
      h("b", event.author),
      ` ${before} `,
      nodes.has(event.node) && mention(nodes.get(event.node)),
      after && h("bdi.muted", after),
    );
    return h("li", h(`span.sign.${tone}`, icon(symbol)), words, when(event.created));
  }
  return h("ul.entries.feed", shown.map(entry));
}
