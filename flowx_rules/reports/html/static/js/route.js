// The URL fragment holds all view state, by name: `#/pipeline?name=Nightly&activity=Ingest&hide=likely`.

/** @typedef {Record<string, string | string[] | null | undefined>} RouteParameters */

// These parameters carry over from one view to the next.
const FILTER_PARAMETERS = ["hide", "show"];

export class Route {
  /** @param {string} fragment */
  constructor(fragment) {
    const [view, ...query] = fragment.replace(/^#\/?/, "").split("?");
    this.view = view || "map";
    this.parameters = new URLSearchParams(query.join("?"));
  }

  /** @param {string} name */
  getValue(name) {
    return this.parameters.get(name) ?? "";
  }

  /** @param {string} name */
  getValues(name) {
    return this.parameters.getAll(name);
  }

  /** Return the URL of `view`, with the current filters. @param {string} view @param {RouteParameters} parameters */
  buildUrl(view, parameters = {}) {
    const filters = Object.fromEntries(FILTER_PARAMETERS.map((name) => [name, this.getValues(name)]));
    return formatUrl(view, { ...parameters, ...filters });
  }

  /** Return the current URL with `changes` applied. An empty value removes a parameter.
   * @param {RouteParameters} changes */
  buildChangedUrl(changes) {
    const current = Object.fromEntries([...this.parameters.keys()].map((name) => [name, this.getValues(name)]));
    return formatUrl(this.view, { ...current, ...changes });
  }

  /** Return the current URL with `value` added to, or removed from, a repeatable parameter.
   * @param {string} name @param {string} value */
  buildToggledUrl(name, value) {
    const values = this.getValues(name);
    const toggled = values.includes(value) ? values.filter((other) => other !== value) : [...values, value];
    return this.buildChangedUrl({ [name]: toggled });
  }
}

/** @param {string} view @param {RouteParameters} parameters */
function formatUrl(view, parameters) {
  const pairs = [];
  for (const [name, values] of Object.entries(parameters)) {
    for (const value of [values].flat()) {
      if (value) pairs.push(`${name}=${encodeValue(value)}`);
    }
  }
  return pairs.length > 0 ? `#/${view}?${pairs.join("&")}` : `#/${view}`;
}

/** Percent-encode `value`, leaving `/`, `:` and `@` readable. @param {string} value */
function encodeValue(value) {
  return encodeURIComponent(value.toWellFormed()).replace(/%2F|%3A|%40/g, decodeURIComponent);
}

let currentFragment = location.hash;
let currentRoute = new Route(currentFragment);

export function getRoute() {
  if (currentFragment !== location.hash) {
    currentFragment = location.hash;
    currentRoute = new Route(currentFragment);
  }
  return currentRoute;
}

/** Go to `url` in a new history entry. @param {string} url */
export function navigateTo(url) {
  location.hash = url;
}

/** Record `changes` in the current history entry, without rendering. @param {RouteParameters} changes */
export function updateRoute(changes) {
  history.replaceState(history.state, "", getRoute().buildChangedUrl(changes));
}

/** The route names something that the report does not contain. */
export class NotFoundError extends Error {
  /** @param {string} kind @param {string} query */
  constructor(kind, query) {
    super(`This report has no ${kind} named "${query}".`);
    this.query = query;
  }
}

/** Return the index of the first item that satisfies `predicate`, or throw NotFoundError.
 * @template T @param {T[]} items @param {(item: T) => boolean} predicate @param {string} kind @param {string} name */
export function requireIndex(items, predicate, kind, name) {
  const index = items.findIndex(predicate);
  if (index < 0) throw new NotFoundError(kind, name);
  return index;
}
