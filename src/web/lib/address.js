// The user's place: a view's address, and the rest of its state. An address is a fragment, such as
// #/search?kind=run, so the page works under any prefix.
//
// The next person to sign in at this browser must find nothing of the last one's, whose drafts may
// hold secrets. So whatever outlasts a view is either in its address or in `kept`, which is only in
// memory and is emptied when the session changes. The browser's history cannot be emptied, so each
// entry is marked with its user, and leads anyone else to the first page.

const HELD_KEY = `expid address ${location.pathname}`;
const HELD_MS = 15 * 60_000;
const keptStates = new Map();

/** `path` and a query. A value may be an array, and is left out if it is empty. */
export function withQuery(path, query = {}) {
  const pairs = Object.entries(query).flatMap(([name, values]) =>
    [values].flat().flatMap((value) => (value || value === 0 ? [[name, value]] : [])),
  );
  return pairs.length ? `${path}?${new URLSearchParams(pairs)}` : path;
}

export const link = (view, id, query) =>
  withQuery(`#/${view}${id ? `/${encodeURIComponent(id)}` : ""}`, query);

export function currentAddress() {
  const [, view = "", id = "", query] = /^#\/([^/?]*)\/?([^?]*)\??(.*)/.exec(location.hash) ?? [];
  return { view, id: decodeURIComponent(id), query: new URLSearchParams(query) };
}

/** The present address, with these members of its query replaced. */
export function changed(changes, view = currentAddress().view) {
  const { id, query } = currentAddress();
  const present = Object.fromEntries([...query.keys()].map((name) => [name, query.getAll(name)]));
  return link(view, id, { ...present, ...changes });
}

/** Records a view's state in the address, without rendering the view again. */
export const remember = (changes) => history.replaceState(history.state, "", changed(changes));

/** Shows the present view again, on fresh data. */
export const refresh = () => dispatchEvent(new Event("refresh"));

/** Moves to another state of the current view. The view stays on screen, and keeps its focus, while
 * the new state loads. */
export function go(address) {
  history.pushState(null, "", address);
  refresh();
}

/** An object for the state that does not belong in an address. The view gets the same one again after
 * a refresh, or Back; with the `scope` "session", from any entry of the history. */
export function kept(name, initial = {}, scope = history.state?.entry) {
  const key = `${scope} ${name}`;
  if (!keptStates.has(key)) keptStates.set(key, initial);
  return keptStates.get(key);
}

export const forgetKept = () => keptStates.clear();

/** Marks the present entry of the history as `user`'s. While nobody is signed in, the entries of
 * `lastUser`, whose session ended by itself, wait for them to return. */
export function enter(user, lastUser) {
  if (history.state?.user && history.state.user !== (user ?? lastUser))
    history.replaceState(null, "", "#/");
  if (!user) return;
  history.replaceState({ entry: history.state?.entry ?? Math.random(), user }, "");
  localStorage.removeItem(HELD_KEY);
}

/** Holds the present address for a link that signs in, which may be opened in any tab. */
export function holdAddress() {
  const held = { hash: location.hash, user: history.state?.user, expires: Date.now() + HELD_MS };
  if (/^#\/./.test(held.hash)) localStorage.setItem(HELD_KEY, JSON.stringify(held));
  else localStorage.removeItem(HELD_KEY);
}

export function returnToHeld() {
  const { hash, user, expires } = JSON.parse(localStorage.getItem(HELD_KEY)) ?? {};
  history.replaceState({ user }, "", expires > Date.now() ? hash : "#/");
}
