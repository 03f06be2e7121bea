// Calls to the service, in the chosen namespace and as of the chosen day. The page only reads.

import { $ } from "./dom.js";

export class Unauthorised extends Error {}

export async function call(verb, body = {}) {
  const namespace = $("namespace").value;
  const response = await fetch(`v1/${verb}${namespace ? `?${new URLSearchParams({ namespace })}` : ""}`, {
    method: "POST",
    headers: { Authorization: `Bearer ${sessionStorage.token ?? ""}`, "Content-Type": "application/json" },
    body: JSON.stringify(body),
  });
  if (response.status === 401) throw new Unauthorised();
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

/** The last second of the chosen day in UTC, or null for now. */
export const asOf = () => ($("as-of").value ? $("as-of").valueAsNumber / 1000 + 86399 : null);

/** Returns a test that holds until the next call, so that a slow answer never replaces a newer one. */
export function turns() {
  let latest = 0;
  return () => {
    const mine = ++latest;
    return () => mine === latest;
  };
}
