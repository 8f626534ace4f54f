// Calls to the service, and the session that they are made under.
import { refresh, withQuery } from "./address.js";

const SESSION_KEY = `expid session ${location.pathname}`;
const TIMEOUT_MS = 75_000; // longer than any long poll
let visit = new AbortController();

export class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/** `{token, name, role, expires}`, or null. All tabs share it, so a link opens signed in. */
export function session() {
  const stored = JSON.parse(localStorage.getItem(SESSION_KEY));
  return stored && new Date(stored.expires) > Date.now() ? stored : null;
}

export const mayWrite = () => session()?.role !== "reader";

function forgetSession() {
  localStorage.removeItem(SESSION_KEY);
  refresh();
}

/** The browser forgets the session at once, whether or not the service can then end it. */
export async function signOut() {
  const token = session()?.token;
  forgetSession();
  if (token) await exchange("DELETE", "session", { token, keepalive: true });
}

export async function redeem(ticket) {
  localStorage.setItem(SESSION_KEY, JSON.stringify(await send("POST", "sessions", { ticket })));
}

addEventListener("storage", (event) => event.key === SESSION_KEY && refresh());

/** Aborts the requests of the view that is being left. Returns the abort signal for the next
 * view. */
export function beginVisit() {
  visit.abort();
  visit = new AbortController();
  return visit.signal;
}

/** Makes one call, and returns the reply's text. Throws a Refusal if it fails. */
export async function exchange(
  method,
  path,
  { body, type = "application/json", token, signal, keepalive, onHeaders } = {},
) {
  const bearer = token ?? session()?.token;
  let response, text;
  try {
    response = await fetch(`v1/${path}`, {
      method,
      body,
      headers: {
        ...(bearer && { Authorization: `Bearer ${bearer}` }),
        ...(body && { "Content-Type": type }),
      },
      cache: "no-store",
      keepalive,
      signal: AbortSignal.any([AbortSignal.timeout(TIMEOUT_MS), signal].filter(Boolean)),
    });
    onHeaders?.(response.headers);
    text = await response.text();
  } catch (error) {
    throw signal?.aborted ? error : new Refusal(0, "The service cannot be reached.");
  }
  if (response.ok) return text;
  // Sign out on a 401, unless it was for an earlier session than the current one.
  if (response.status === 401 && path !== "sessions" && !token && bearer === session()?.token)
    forgetSession();
  const isProblem = response.headers.get("Content-Type")?.includes("problem+json");
  throw new Refusal(
    response.status,
    isProblem ? JSON.parse(text).detail : `The answer was HTTP ${response.status}.`,
  );
}

export async function get(path, query, signal = visit.signal) {
  return JSON.parse(await exchange("GET", withQuery(path, query), { signal }));
}

/** `reference` is an ID, a prefix of one, or a name. */
export const getNode = (reference) => get(`nodes/${encodeURIComponent(reference)}`);

/** `body` is a value, or JSON text that must arrive as it is. */
export async function send(method, path, body) {
  return JSON.parse(
    await exchange(method, path, { body: typeof body === "string" ? body : JSON.stringify(body) }),
  );
}

/** The first `most` items of a list, or a little more, as one page. */
export async function getAll(path, query, most) {
  const all = { items: [], next: null };
  do {
    const page = await get(path, { ...query, limit: Math.min(most, 1000), cursor: all.next });
    all.items.push(...page.items);
    all.next = page.next;
  } while (all.next && all.items.length < most);
  return all;
}
