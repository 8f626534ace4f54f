import { holdAddress, refresh } from "../lib/address.js";
import { endedSession, exchange, redeem } from "../lib/api.js";
import { fill, form, h } from "../lib/dom.js";
import { command, errorNotice, notice, state, when } from "../widgets/parts.js";

function whyEnded(wasSignedIn) {
  const ended = endedSession();
  if (!ended) return wasSignedIn && "You have signed out.";
  return ended.expires
    ? ["Your session expired ", when(ended.expires), ". One lasts for 12 hours at most."]
    : "The service has ended your session. Its token was revoked, or has expired.";
}

/** `trouble` is the error of a link that did not sign in. */
export function signInView({ trouble, wasSignedIn }) {
  holdAddress();
  const why = whyEnded(wasSignedIn);
  const complaint = h("div", { role: "alert" });
  const complain = (error) => fill(complaint, errorNotice(error));
  if (trouble) complain(trouble);

  const input = h("input", {
    type: "password",
    "aria-label": "Token",
    placeholder: "Token",
    required: true,
    pattern: String.raw`\s*[!-~]+\s*`,
    autocomplete: "off",
  });
  // The token is exchanged for a session, and is not stored.
  async function signIn() {
    await redeem(
      JSON.parse(await exchange("POST", "tickets", { token: input.value.trim() })).ticket,
    );
    refresh();
  }
  return h(
    "div.card.signin",
    why && notice("warn", h("p", { role: "status" }, why)),
    state("key", "Sign in", "Run this, and follow the link that it prints."),
    command("expid open"),
    h("p.divider", "or paste a token"),
    form(
      "form.inline",
      () => signIn().catch(complain),
      input,
      h("button.button.primary", "Sign in"),
    ),
    complaint,
  );
}
