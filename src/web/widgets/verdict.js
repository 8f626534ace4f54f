// The service's answer to a launcher, in words.
import { h } from "../lib/dom.js";
import { basisText, budgetText, progressText, sentence } from "../lib/format.js";
import { icon } from "./icons.js";
import { nodeLink, uriText } from "./parts.js";

const ACTIONS = {
  start: ["plain", "run", "Start from the beginning"],
  resume: ["accent", "resume", "Resume"],
  done: ["good", "check", "Done"],
  refused: ["bad", "ban", "Refused"],
  wait: ["warn", "clock", "Wait"],
};

const checkpointLink = (checkpoint) => nodeLink(checkpoint.id, progressText(checkpoint));

export function verdict({ action, reason, remaining, checkpoint, skipped, basis }) {
  const [tone, symbol, title] = ACTIONS[action];
  const joint = { resume: " from ", done: ": ", wait: ". The best so far is " }[action];
  const left =
    action === "resume" &&
    remaining &&
    Object.keys(remaining).length > 0 &&
    `, with ${budgetText(remaining)} to go`;
  const passed = (each) => h("li", checkpointLink(each.checkpoint), `: ${each.reason}`);
  return h(
    `div.verdict.${tone}`,
    { "data-action": action },
    h(`span.sign.${tone}`, icon(symbol)),
    h(
      "div",
      h("h3", title, checkpoint && [joint, checkpointLink(checkpoint)], left),
      h("p", `${sentence(reason)}.`),
      basis && h("p", `It serves this budget because ${basisText(basis)}.`),
      checkpoint && h("p", uriText(checkpoint.uri)),
      checkpoint?.input_set && h("p", "It serves only a launcher that has the same inputs."),
      skipped.length > 0 &&
        h("details", h("summary", `${skipped.length} passed over`), h("ul", skipped.map(passed))),
    ),
  );
}
