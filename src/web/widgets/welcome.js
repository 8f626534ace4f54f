// The first steps with a new registry. They stay until each has been taken.
import { link } from "../lib/address.js";
import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { live } from "./live.js";
import { badge, button, command, state } from "./parts.js";

const HIDDEN_KEY = `expid welcomed ${location.pathname}`;
const MOST_NODES = 50; // whoever has more has found their way

const REGISTER = 'expid register --content-id "$(expid hash data/)" model.yaml';
const ofKind = (nodes, kind) => nodes.filter((node) => node.kind === kind);
const STEPS = [
  {
    text: "Register a config. The answer is to start, resume or wait, or that it is done.",
    line: REGISTER,
    isTaken: (nodes) => ofKind(nodes, "run").length > 0,
  },
  {
    text: "Record each checkpoint, under the run's ID from that answer.",
    line: "expid checkpoint RUN --epoch 10 --uri s3://runs/10 --metric loss=1.9",
    isTaken: (nodes) => ofKind(nodes, "checkpoint").length > 0,
  },
  {
    text: "Raise the epochs and register again, to be told where to resume.",
    line: REGISTER,
    isTaken: (nodes) => ofKind(nodes, "run").length > ofKind(nodes, "model").length,
  },
];

const firstNodes = () => get("nodes", { limit: MOST_NODES });

function steps({ items }, hide) {
  const left = STEPS.filter(({ isTaken }) => !isTaken(items)).length;
  const step = ({ text, line, isTaken }) =>
    h("li", h("p", text, " ", isTaken(items) && badge("done", "good")), command(line));
  return h(
    "section.card.welcome",
    { "aria-label": "First steps" },
    items.length
      ? state("model", "First steps", `${STEPS.length - left} of ${STEPS.length} are done.`)
      : state(
          "model",
          "Nothing is registered yet",
          "Register an experiment, and it appears here at once.",
        ),
    h("ol", STEPS.map(step)),
    h(
      "div.inline",
      h(
        "p.muted",
        "You can also ",
        h("a", { href: link("try") }, "try a config"),
        ", which stores nothing.",
      ),
      items.length > 0 && button(null, "Hide these steps", hide),
    ),
  );
}

/** The steps, which tick themselves off; or null, if the registry is past them. */
export async function welcome() {
  const { items, next } = await firstNodes();
  const isHidden = items.length > 0 && localStorage.getItem(HIDDEN_KEY);
  if (next || isHidden || STEPS.every(({ isTaken }) => isTaken(items))) return null;
  function hide() {
    localStorage.setItem(HIDDEN_KEY, "yes");
    element.remove();
  }
  const element = live(async () => steps(await firstNodes(), hide));
  return element;
}
