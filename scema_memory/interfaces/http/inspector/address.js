// What the page shows is in its address, so that reload, Back and a shared link all give it again.
// It is in the fragment, which no server or proxy sees.

const parameters = () => new URLSearchParams(location.hash.slice(1));

/** view, namespace, day, query, kinds, retired, id and budget; each is "" if it is not set. */
export const chosen = (name) => parameters().get(name) ?? "";

export function addressWith(changes) {
  const all = Object.entries({ ...Object.fromEntries(parameters()), ...changes });
  return `#${new URLSearchParams(all.filter(([, value]) => value))}`;
}

/** Changes the address without showing anything anew. */
export const amend = (changes) => history.replaceState(null, "", addressWith(changes));

export function go(changes, { replace = false } = {}) {
  if (replace || addressWith(changes) === addressWith({})) amend(changes);
  else history.pushState(null, "", addressWith(changes));
  dispatchEvent(new Event("hashchange"));
}

/** The last second of the chosen day in UTC, or null for now. */
export function asOf() {
  const start = /^\d{4}-\d\d-\d\d$/.test(chosen("day")) ? Date.parse(chosen("day")) : NaN;
  return isNaN(start) ? null : start / 1000 + 86399;
}

export const addressOf = (id) => addressWith({ view: "", id });

/** One that the token reads from another namespace is named so that it reaches none of ours. */
export const idOf = ({ id, namespace }) => (namespace === chosen("namespace") ? id : `${id}@${namespace}`);
