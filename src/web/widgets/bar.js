// The bar above every view.
import { tell } from "./actions.js";
import { link } from "../lib/address.js";
import { get, session, signOut } from "../lib/api.js";
import { fill, form, h } from "../lib/dom.js";
import { icon } from "./icons.js";
import { debounced, iconButton } from "./parts.js";

const THEME_KEY = "expid theme";
const PLACES = [
  ["results", "results", "Results"],
  ["overview", "overview", "Overview"],
  ["activity", "clock", "Activity"],
  ["lineage", "lineage", "Lineage"],
  ["search", "search", "Search"],
  ["try", "flask", "Try a config"],
];

const brand = h("a.brand", { href: link("") }, h("img", { src: "web/icon.svg", alt: "" }), "expid");
const root = document.documentElement;
root.dataset.theme = localStorage.getItem(THEME_KEY) ?? "";

/** Switching back to the system's theme clears the choice, so that the page follows the system
 * again. */
function switchTheme() {
  const other = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  root.dataset.theme = root.dataset.theme === other ? "" : other;
  localStorage.setItem(THEME_KEY, root.dataset.theme);
}

/** A 401 means that the session has ended already, which is no failure. */
const leave = () =>
  signOut().catch(
    (error) => error.status === 401 || tell("Signed out, but the session was not ended", error),
  );

function finder() {
  const names = h("datalist", { id: "names" });
  const suggest = async () => {
    const prefix = input.value.trim();
    const found =
      /^[\w.@:+-]+$/.test(prefix) && (await get("names", { prefix, limit: 10 }).catch(() => null));
    fill(
      names,
      found?.items?.map((item) => h("option", { value: item.name }, item.kind)),
    );
  };
  const label = "Go to a name or an ID";
  const input = h("input", {
    placeholder: label,
    "aria-label": label,
    list: "names",
    required: true,
    autocomplete: "off",
    spellcheck: "false",
    oninput: debounced(suggest, 120),
  });
  const go = () => (location.hash = link("nodes", input.value.trim()));
  return form("form.finder", go, icon("search"), input, h("kbd", "/"), names);
}

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.closest("input, textarea, select, dialog")) return;
  event.preventDefault();
  document.querySelector(".finder input")?.focus();
});

export function showBar(view) {
  const user = session();
  const current = ["attempts", "equivalences"].includes(view) ? "activity" : view;
  const place = ([name, symbol, text]) =>
    h("a", { href: link(name), "aria-current": name === current && "page" }, icon(symbol), text);
  fill(
    document.querySelector(".bar"),
    brand,
    user && [h("nav", { "aria-label": "Views" }, PLACES.map(place)), finder()],
    h(
      "div.tools",
      user &&
        h("span.user", h("b", user.name), user.name !== user.role && h("span.muted", user.role)),
      iconButton("theme", "Switch between light and dark", switchTheme),
      user && iconButton("leave", "Sign out", leave),
    ),
  );
}
