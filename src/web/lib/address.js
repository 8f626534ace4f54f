// A view's address is a fragment, such as #/search?kind=run, so the page works under any prefix.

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
  const kept = Object.fromEntries([...query.keys()].map((name) => [name, query.getAll(name)]));
  return link(view, id, { ...kept, ...changes });
}

/** Records a view's state in the address, without rendering the view again. */
export const remember = (changes) => history.replaceState(null, "", changed(changes));

/** Shows the present view again, on fresh data. */
export const refresh = () => dispatchEvent(new Event("refresh"));

/** Moves to another state of the current view. The view stays on screen, and keeps its focus, while
 * the new state loads. */
export function go(address) {
  history.pushState(null, "", address);
  refresh();
}
