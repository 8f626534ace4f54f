import { refresh } from "../lib/address.js";
import { exchange, redeem } from "../lib/api.js";
import { fill, form, h } from "../lib/dom.js";
import { command, errorNotice, state } from "../widgets/parts.js";

export function signInView(trouble) {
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
