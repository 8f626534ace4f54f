// Events of the change feed, as sentences.
import { kept } from "../lib/address.js";
import { get } from "../lib/api.js";
import { gist } from "./attempts.js";
import { h } from "../lib/dom.js";
import { budgetText, count, plural, positionText } from "../lib/format.js";
import { icon } from "./icons.js";
import { labelAll, labelEach, lookUp, STAGES, subjectOf } from "../lib/labels.js";
import { lazy, nodeLink, nothing, paged, when } from "./parts.js";

const DAY_MS = 86_400_000;
const PAGE = 50;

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

const nounOf = (kind) => (["preprocessed", "encoded"].includes(kind) ? `${kind} stage` : kind);

function creation({ kind, repeats }) {
  if (kind !== "checkpoint") return ["accent", "plus", `registered the ${nounOf(kind)}`];
  const many = repeats > 1 ? ` ${plural(repeats, kind)} of one run, lately` : "";
  return ["plain", "checkpoint", `recorded${many}`];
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
    detail.detail && `: ${gist(detail.detail)}`,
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

/** Merges the checkpoints that one author recorded in a row for one run into the latest of them. */
function fold(events, nodes) {
  const runOf = (event) => event?.action === "node.created" && nodes.get(event.node)?.parents.run;
  const folded = [];
  for (const event of events) {
    const last = folded.at(-1);
    const isSame = runOf(event) && runOf(event) === runOf(last) && event.author === last.author;
    if (isSame && event.kind === "checkpoint" && last.kind === "checkpoint") last.repeats++;
    else folded.push({ ...event, repeats: 1 });
  }
  return folded;
}

/** Gives the `nodes` that the events concern, and `entry`, which draws one of the events. `home` is
 * the node whose page this is; its name is not repeated. */
async function narrator(events, home) {
  const nodes = await lookUp(events.map((event) => event.node));
  const labels = home ? labelAll(nodes.values()) : await labelEach(nodes.values());

  function mention(node) {
    const subject = subjectOf(nodes, node.id);
    if (node === subject) return nodeLink(node.id, labels.get(node.id));
    const part = node.kind === "run" ? budgetText(node.config) : positionText(node.config);
    return subject.id === home
      ? nodeLink(node.id, part)
      : [`${part} of `, nodeLink(node.id, labels.get(subject.id))];
  }
  function entry(event, extra) {
    const [tone, symbol, before, after] = (PHRASES[event.action] ?? otherPhrase)(event);
    const isHome = event.node === home;
    const words = h(
      "p.words",
      h("b", event.author),
      isHome && event.action === "node.created" ? " registered " : ` ${before} `,
      isHome ? "it" : nodes.has(event.node) && mention(nodes.get(event.node)),
      after && h("bdi.muted", after),
    );
    return h("li", h(`span.sign.${tone}`, icon(symbol)), words, extra, when(event.created));
  }
  return { nodes, entry };
}

/** The events that `filter` finds, newest first, a page at a time. */
export async function eventList(filter, home) {
  const read = (cursor) =>
    get("events", { ...filter, order: "newest", limit: PAGE, cursor: cursor ?? filter.cursor });
  async function draw(events) {
    const { nodes, entry } = await narrator(events, home);
    return fold(events, nodes).map((event) => entry(event));
  }
  return (await paged(read, h("ul.entries.feed"), draw)) ?? nothing("Nothing has happened yet.");
}

/** The minutes by which this browser's clock is ahead of UTC. */
export const utcOffset = () => -new Date().getTimezoneOffset();

/** A group's last event, with a button that unfolds the others of that day, author and action. */
function groupEntries(group, entry) {
  if (group.count === 1) return [entry(group)];
  const { author, action, type, day, seq } = group;
  const until = new Date(Date.parse(day) + DAY_MS).toISOString();
  const others = h("li.group");
  const place = kept(`group ${day} ${author} ${action} ${type}`, { isOpen: false });
  function show(isOpen) {
    place.isOpen = isOpen;
    if (isOpen && !others.firstChild)
      others.append(
        lazy(() => eventList({ author, action, type, since: day, until, cursor: seq })),
      );
    others.hidden = !isOpen;
    toggle.ariaExpanded = String(isOpen);
  }
  const amount = group.count - 1;
  const toggle = h(
    "button.badge.plain.others",
    { type: "button", onclick: () => show(!place.isOpen) },
    action === "node.created"
      ? plural(amount, `other ${nounOf(type)}`)
      : `${count(amount)} more like it`,
  );
  show(place.isOpen);
  return [entry(group, toggle), others];
}

function dayHeading(start) {
  const noon = new Date(Date.parse(start) + DAY_MS / 2);
  return h("li.day", h("h3", noon.toLocaleDateString("en", { dateStyle: "full" })));
}

/** Gives a function that draws one page of groups after another, under the headings of their days. */
export function dailyActivity() {
  let day;
  return async (groups) => {
    const { entry } = await narrator(groups);
    return groups.map((group) => {
      const isNewDay = group.day !== day;
      day = group.day;
      return [isNewDay && dayHeading(day), ...groupEntries(group, entry)];
    });
  };
}

/** The latest groups, so that a sweep takes a few lines however large it is. The stages that are
 * registered along with a model are left out. */
export async function recentActivity(most) {
  const { items } = await get("activity", { utc_offset: utcOffset(), limit: 4 * most });
  const isStage = ({ type }) => STAGES.includes(type) && type !== "model";
  const shown = items.filter((group) => !isStage(group)).slice(0, most);
  if (!shown.length) return nothing("Nothing has happened yet.");
  const { entry } = await narrator(shown);
  return h(
    "ul.entries.feed",
    shown.map((group) => groupEntries(group, entry)),
  );
}
