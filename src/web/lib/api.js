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

  /** The service, its database or a proxy's way to it is down, so a later try may succeed. */
  get isPassing() {
    return [0, 502, 503, 504].includes(this.status);
  }
}

const storedSession = () => JSON.parse(localStorage.getItem(SESSION_KEY));

/** `{token, name, role, expires}`, or null. All tabs share it, so a link opens signed in. */
export function session() {
  const stored = storedSession();
  return stored?.token && new Date(stored.expires) > Date.now() ? stored : null;
}

/** `{name}` of a session that ended without signing out, with `expires` if its time ran out. */
export const endedSession = () => (session() ? null : storedSession());

export const mayWrite = () => session()?.role !== "reader";

function noteRevoked() {
  localStorage.setItem(SESSION_KEY, JSON.stringify({ name: session().name }));
  refresh();
}

/** The browser forgets the session at once, whether or not the service can then end it. */
export async function signOut() {
  const token = session()?.token;
  localStorage.removeItem(SESSION_KEY);
  refresh();
  if (token) await exchange("DELETE", "session", { token, keepalive: true });
}

export async function redeem(ticket) {
  localStorage.setItem(SESSION_KEY, JSON.stringify(await send("POST", "sessions", { ticket })));
}

export const currentVisit = () => visit.signal;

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
  const isOurs = path !== "sessions" && !token && bearer && bearer === session()?.token;
  if (response.status === 401 && isOurs) noteRevoked();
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
