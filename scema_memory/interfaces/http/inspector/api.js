// Calls to the service, in the chosen namespace.

import { chosen } from "./address.js";

const PATIENCE = 2500; // milliseconds
const LARGEST_PAGE = 200;

export class Unauthorised extends Error {}
export class NotFound extends Error {}
export class Unreachable extends Error {
  message = "The service cannot be reached.";
}

/** A header holds bytes, and no control characters. */
const asHeader = (text) => String.fromCharCode(...new TextEncoder().encode(text.replace(/\p{Cc}/gu, "?")));

/** A slow call is waited for as long as the service shows that it is alive. */
function whileAlive() {
  const controller = new AbortController();
  const probe = () => fetch("livez", { signal: AbortSignal.timeout(PATIENCE) })
    .then((response) => response.ok || controller.abort(), () => controller.abort());
  const timer = setInterval(probe, PATIENCE);
  return { signal: controller.signal, stop: () => clearInterval(timer) };
}

export async function call(verb, body = {}, namespace = chosen("namespace")) {
  const { signal, stop } = whileAlive();
  let response, answer;
  try {
    response = await fetch(`v1/${verb}${namespace ? `?${new URLSearchParams({ namespace })}` : ""}`, {
      method: "POST",
      headers: { Authorization: `Bearer ${asHeader(sessionStorage.token ?? "")}`, "Content-Type": "application/json" },
      body: JSON.stringify(body),
      signal,
    });
    answer = await response.json();
  } catch {
    throw new Unreachable(); // which covers a proxy's own page
  } finally {
    stop();
  }
  if (response.ok) return answer;
  if (typeof answer?.error !== "string") throw new Unreachable();
  throw new ({ 401: Unauthorised, 404: NotFound }[response.status] ?? Error)(answer.error);
}

/** The first so many results, however many pages that takes. */
export async function first(count, verb, body) {
  const found = [];
  for (let offset = 0; offset < count && found.length === offset; offset += LARGEST_PAGE) {
    found.push(...await call(verb, { ...body, offset, k: Math.min(LARGEST_PAGE, count - offset) }));
  }
  return found;
}
