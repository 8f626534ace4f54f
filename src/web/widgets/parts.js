// The pieces that views are made of.
import { kept, link } from "../lib/address.js";
import { fill, h, onceLaidOut } from "../lib/dom.js";
import { dotted, valueText } from "../lib/fields.js";
import { ago, clip, count, sentence, shortId, splitAtNumbers } from "../lib/format.js";
import { icon } from "./icons.js";
import { pause, untilFree } from "../lib/patience.js";

const KINDS = ["corpus", "preprocessed", "encoded", "model", "run", "checkpoint", "group"];
const LONGEST_VALUE = 300;
const LONGEST_RETRY_MS = 10_000;
const STATE_TONES = {
  running: "accent",
  done: "good",
  invalid: "bad",
  failed: "bad",
  missing: "warn",
  withheld: "warn",
};

export function kindIcon(kind) {
  const known = KINDS.includes(kind) ? kind : "other";
  return h(`span.kind.${known}`, icon(known));
}

/** A text that may wrap anywhere but inside a number. */
export const wholeNumbers = (text) =>
  splitAtNumbers(text).map((piece, i) => (i % 2 ? h("span.whole", piece) : piece));

/** `tone` is good, warn, bad, accent or plain. */
export const badge = (text, tone = "plain") => h(`span.badge.${tone}`, text);
export const stateBadge = (name) => badge(name, STATE_TONES[name]);
export const nodeLink = (id, label = shortId(id)) =>
  h("a.name", { href: link("nodes", id), title: label }, wholeNumbers(label));
export const when = (time) =>
  h("time.muted", { datetime: time, title: new Date(time).toLocaleString() }, ago(time));
export const nothing = (text) => h("p.nothing", text);
export const button = (symbol, text, onclick) =>
  h("button.button", { type: "button", onclick, "data-key": text }, symbol && icon(symbol), text);
export const linkButton = (symbol, text, href) => h("a.button", { href }, icon(symbol), text);
export const notice = (tone, ...content) => h(`div.notice.${tone}`, icon("alert"), content);
export const errorNotice = (error) => notice("bad", sentence(error.message));

export function iconButton(symbol, label, onclick, attributes) {
  return h(
    "button.ghost",
    { type: "button", title: label, "aria-label": label, onclick, ...attributes },
    icon(symbol),
  );
}

export const tagLinks = (node) =>
  node.tags?.map((tag) =>
    h("a.badge.plain", { href: link("search", null, { kind: node.kind, tag }) }, icon("tag"), tag),
  );

export function heading(title, subtitle, ...tools) {
  return h(
    "header.heading",
    h("div", h("h1", wholeNumbers(title)), subtitle && h("p.muted", subtitle)),
    h("div.tools", tools),
  );
}

export function card(title, content, ...tools) {
  return h(
    "section.card",
    { "aria-label": title },
    h("header", h("h2", title), h("div.tools", tools)),
    content,
  );
}

/** Browsers offer the clipboard only over HTTPS and on loopback. */
function copyButton(text, label) {
  const control = iconButton("copy", label, async () => {
    await navigator.clipboard.writeText(text);
    fill(control, icon("check"));
    setTimeout(() => fill(control, icon("copy")), 1500);
  });
  return navigator.clipboard && control;
}

export const idChip = (id) =>
  h("span.id", h("code", { title: id }, id.slice(0, 12)), copyButton(id, "Copy the ID"));

/** A node's ID, and a corpus's content ID too. Each is labelled, and has its own copy button. */
export function idChips({ id, kind, config }) {
  if (kind !== "corpus") return idChip(id);
  const content = config.content_id;
  return [
    h(
      "span.id",
      h("span.muted", "content\u00a0"),
      h("code", { title: content }, clip(content, 28)),
      copyButton(content, "Copy the content ID"),
    ),
    h("span.id", h("span.muted", "node\u00a0"), idChip(id)),
  ];
}

export const command = (text) =>
  h("div.command", h("code", text), copyButton(text, "Copy the command"));

export function uriText(uri) {
  const isWeb = /^https?:\/\//i.test(uri);
  return h(
    isWeb ? "a.uri" : "span.uri",
    { title: uri, ...(isWeb && { href: uri, target: "_blank", rel: "noreferrer" }) },
    uri,
  );
}

export function valueCode(value) {
  if (value === undefined) return h("span.absent", "absent");
  const text = valueText(value);
  const code = h(`code.value.${typeof value}`, wholeNumbers(clip(text, LONGEST_VALUE)));
  if (text.length > LONGEST_VALUE)
    code.append(iconButton("plus", "Show all of the value", () => fill(code, text)));
  return code;
}

/** A dotted name, with its last key standing out. */
export function nameCode(name) {
  const text = clip(name, LONGEST_VALUE);
  const split = text.lastIndexOf(".") + 1;
  return h("code.field", h("span.muted", text.slice(0, split)), text.slice(split));
}

export const fieldCode = (pointer) => nameCode(dotted(pointer));

/** Radio buttons that look like one control. `choices` is `[[value, text]]`. */
export function segments(label, choices, chosen, choose) {
  const choice = ([value, text]) =>
    h(
      "label",
      h("input", {
        type: "radio",
        name: label,
        checked: value === chosen,
        "data-key": `${label} ${value}`,
        onchange: () => choose(value),
      }),
      h("span", text),
    );
  return h("div.segments", { role: "radiogroup", "aria-label": label }, choices.map(choice));
}

export function select(label, values, chosen, choose) {
  const options = values.map((value) =>
    h("option", { value, selected: value === chosen }, clip(value, 60)),
  );
  return h(
    "select",
    { "aria-label": label, onchange: (event) => choose(event.target.value) },
    options,
  );
}

/** `head` is the headings, or null; a false one is left out. Rows past `first` are made only on demand.
 * A table that is drawn again is known by its top row, and is unfolded and scrolled as it was. */
export function table(head, items, rowOf, first = 50) {
  const body = h("tbody");
  const more = h("button.more", { type: "button", onclick: unfold });
  function extend(length) {
    body.append(...items.slice(body.rows.length, length).map(rowOf));
    more.hidden = body.rows.length === items.length;
    fill(more, `Show ${count(Math.min(500, items.length - body.rows.length))} more`);
  }
  function unfold() {
    place.rows = body.rows.length + 500;
    extend(place.rows);
  }
  extend(first);
  const headings = head?.map((cell) => (cell?.tagName === "TH" ? cell : cell && h("th", cell)));
  const whole = h("table", head && h("thead", h("tr", headings)), body);
  const place = kept(`table ${whole.rows[0]?.textContent}`, { rows: 0, left: 0 });
  extend(place.rows);
  const scroller = h("div.scroller", { onscroll: () => (place.left = scroller.scrollLeft) }, whole);
  if (place.left) onceLaidOut(scroller, () => (scroller.scrollLeft = place.left));
  return h("div", scroller, items.length > first && more);
}

/** A heading that sorts by `key`. `sort` is the present order: a key, with "-" before it if descending. */
export function sorterHeading(key, title, sort, sortBy) {
  return h(
    "th",
    { "aria-sort": sort === key ? "ascending" : sort === `-${key}` && "descending" },
    h(
      "button.sorter",
      { type: "button", "data-key": `sort ${key}`, onclick: () => sortBy(key) },
      title,
      icon("chevron"),
    ),
  );
}

/** A row of cells. One that is false is left out. */
export const row = (...cells) =>
  h(
    "tr",
    cells.map((cell) => cell !== false && h("td", cell)),
  );

export const fieldTable = (fields) =>
  h(
    "div.fields",
    table(null, [...fields], ([pointer, value]) => row(fieldCode(pointer), valueCode(value))),
  );

/** `facts` is `[[name, content]]`. One without content is left out. */
export function factTable(facts) {
  const known = facts.filter(([, content]) => content || content === 0);
  return h(
    "div.fields.record",
    table(null, known, (fact) => row(...fact)),
  );
}

export function state(symbol, title, text, ...extras) {
  return h("div.state", h("span.emblem", icon(symbol)), h("h2", title), h("p.muted", text), extras);
}

const skeleton = () =>
  h("div.skeleton", { role: "status", "aria-label": "Loading" }, h("i"), h("i"), h("i"));

function failure(error, retry) {
  if (error.status === undefined) reportError(error);
  const isFinal = error.status >= 400 && error.status < 500;
  const title =
    error.status === 404 ? "Not found" : isFinal ? "That was refused" : "This could not be loaded";
  const shown = state(
    error.status === 404 ? "search" : "alert",
    title,
    sentence(error.message),
    error.isPassing && h("p.muted", "The page keeps trying."),
    !isFinal && button(null, "Try again", retry),
  );
  return h("div.failure", { role: "alert" }, shown);
}

const latestLoads = new WeakMap();

/** Fills `element` with the result of `make`, or with its error. If loads overlap, only the latest
 * is shown. While the service is away, it tries again by itself. */
export async function load(element, make) {
  const turn = Symbol();
  const isLatest = () => latestLoads.get(element) === turn;
  latestLoads.set(element, turn);
  element.ariaBusy = "true";
  if (!element.firstChild) element.append(skeleton());

  async function attempt(delay) {
    let error;
    const content = await make().catch((caught) => {
      error = caught;
      return error.name !== "AbortError" && failure(error, () => load(element, make));
    });
    if (element.ariaBusy === "false") await untilFree(element);
    if (!isLatest()) return;
    fill(element, content);
    element.ariaBusy = "false";
    if (error?.isPassing) retry(delay);
  }
  async function retry(delay) {
    await pause(delay);
    if (isLatest() && element.isConnected) attempt(Math.min(2 * delay, LONGEST_RETRY_MS));
  }
  await attempt(1000);
}

/** An element that loads by itself, so that it holds up nothing around it. */
export function lazy(make) {
  const element = h("div");
  load(element, make);
  return element;
}

/** The same for a card that may turn out to be null. It takes no room until it is there. */
export function optional(make) {
  const element = h("div.optional");
  load(element, make);
  return element;
}

/**
 * A list that grows by a page at a time, or null if it is empty. `read(cursor)` gives a page, and
 * `draw(items)` the elements to add to `list`, which lies within `frame`.
 */
export async function paged(read, list, draw, frame = list) {
  const tail = h("div");
  async function extend(cursor) {
    const { items, next } = await read(cursor);
    list.append(...(await draw(items)).flat().filter(Boolean));
    const more = () => load(fill(tail), () => extend(next));
    return next && h("button.more", { type: "button", onclick: more }, "Show more");
  }
  fill(tail, await extend());
  return list.firstChild && [frame, tail];
}

/** Calls `action` once calls have paused. */
export function debounced(action, milliseconds) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, milliseconds);
  };
}
