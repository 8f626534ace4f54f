// What is going on: the activity by day, all attempts, and the declared equivalences.
import { dailyActivity, utcOffset } from "../widgets/activity.js";
import { changed, go, link } from "../lib/address.js";
import { get } from "../lib/api.js";
import { attemptHeadings, attemptRow } from "../widgets/attempts.js";
import { h } from "../lib/dom.js";
import { equivalenceRows } from "../widgets/equivalences.js";
import { fullLabel, labelsFor } from "../lib/labels.js";
import { card, heading, nodeLink, nothing, paged, segments } from "../widgets/parts.js";

const PAGE = 50;
const VIEWS = [
  ["activity", "By day"],
  ["attempts", "Attempts"],
  ["equivalences", "Equivalences"],
];
const ACTIONS = [
  ["", "Any action"],
  ["node.created", "Registered or recorded"],
  ["output.recorded", "Recorded an output"],
  ["claim.taken", "Started or resumed"],
  ["claim.ended", "Ended an attempt"],
  ["claim.synced", "Synced an attempt"],
  ["invalidation.made", "Invalidated"],
  ["invalidation.undone", "Undid an invalidation"],
  ["equivalence.made", "Declared an equivalence"],
  ["equivalence.undone", "Undid an equivalence"],
  ["name.set", "Gave a name"],
  ["name.removed", "Removed a name"],
  ["node.annotated", "Tagged or noted"],
  ["result.corrected", "Pinned or corrected"],
  ["result.overwritten", "Overwrote"],
  ["result.deleted", "Deleted"],
  ["profile.stored", "Stored a profile"],
  ["token.made", "Made a token"],
  ["token.revoked", "Revoked a token"],
];
const STATES = [
  ["", "All"],
  ["running", "Running"],
  ["failed", "Failed"],
  ["expired", "Expired"],
  ["taken_over", "Taken over"],
  ["finished", "Finished"],
];

const header = (view) =>
  heading(
    "Activity",
    null,
    segments("List", VIEWS, view, (other) => go(link(other))),
  );

/** A control that keeps its value in the address. */
function filter(selector, name, label, attributes, ...children) {
  const onchange = (event) => go(changed({ [name]: event.target.value.trim() }));
  return h(selector, { "aria-label": label, "data-key": name, onchange, ...attributes }, children);
}

/** The moment at which a date ends, by the offset that the days are counted with. */
const endOf = (date) =>
  new Date(Date.parse(date) + (24 * 60 - utcOffset()) * 60_000).toJSON() ?? date;

export async function activityView({ query }) {
  const [author, action, day] = ["author", "action", "day"].map((name) => query.get(name) ?? "");
  const authors = h("datalist", { id: "authors" });
  const known = new Set();
  const read = async (cursor) => {
    const asked = { author, action, until: day && endOf(day), utc_offset: utcOffset() };
    const page = await get("activity", { ...asked, cursor, limit: PAGE });
    for (const { author: name } of page.items)
      if (!known.has(name) && known.add(name)) authors.append(h("option", { value: name }));
    return page;
  };
  const list = await paged(read, h("ul.entries.feed"), dailyActivity());
  const options = ACTIONS.map(([value, text]) =>
    h("option", { value, selected: value === action }, text),
  );
  return [
    header("activity"),
    h(
      "div.filters",
      filter("input", "author", "Author", {
        value: author,
        placeholder: "Anyone",
        list: "authors",
      }),
      authors,
      filter("select", "action", "Action", {}, options),
      h(
        "label.inline",
        h("span.muted", "Up to"),
        filter("input", "day", "Up to the day", { type: "date", value: day }),
      ),
    ),
    h(
      "section.card.days",
      { "aria-label": "Days" },
      list ?? nothing("Nothing has happened that matches."),
    ),
  ];
}

function pagedTable(read, head, rowsOf) {
  const body = h("tbody");
  const headings = h(
    "thead",
    h(
      "tr",
      head.map((text) => h("th", text)),
    ),
  );
  return paged(read, body, rowsOf, h("div.scroller.wide", h("table", headings, body)));
}

async function attemptRows(claims) {
  const { nodes, labels } = await labelsFor(claims.map((claim) => claim.node));
  return claims.map((claim) =>
    attemptRow(claim, nodeLink(claim.node, fullLabel(nodes, labels, claim.node))),
  );
}

export async function attemptsView({ query }) {
  const state = query.get("state") ?? "";
  const read = (cursor) => get("claims", { state, order: "newest", cursor, limit: PAGE });
  const list = await pagedTable(read, attemptHeadings("Attempt at"), attemptRows);
  const choice = segments("State", STATES, state, (other) => go(changed({ state: other })));
  return [header("attempts"), card("Attempts", list ?? nothing("There are none."), choice)];
}

export async function equivalencesView() {
  const read = (cursor) => get("equivalences", { cursor, limit: PAGE });
  const head = ["Models", "Harmless", "Reason", "Declared by", h("span.unseen", "State")];
  const list = await pagedTable(read, head, equivalenceRows);
  const none = nothing("None has been declared. A writer can declare one from two models' diff.");
  return [header("equivalences"), card("Equivalences", list ?? none)];
}
