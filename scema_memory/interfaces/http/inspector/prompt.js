// The blocks that reach an agent's prompt, word for word, and what was left out of them.

import { asOf, chosen, idOf } from "./address.js";
import { call } from "./api.js";
import { card, el, linkTo, list } from "./dom.js";
import { figure } from "./words.js";

const [USUAL_BUDGET, NO_BUDGET, MOST, NEAREST] = [1200, 1e12, 200, 5];
const block = (text, otherwise) => (text ? el("pre", { tabindex: 0 }, text) : el("p", {}, otherwise));

export async function prompt() {
  const query = chosen("query").trim();
  const [asked, brief] = await Promise.all([query && forRequest(query), atTheStart()]);
  return el("div", { class: "stack" }, asked, brief);
}

async function atTheStart() {
  const title = "At the start of a conversation";
  if (asOf() !== null) return card(title, el("p", {}, "The brief is always of today's memory."));
  const { text, omitted } = await call("brief");
  return card(title, block(text, "The brief is empty."),
    omitted > 0 && el("p", { class: "meta" }, `${omitted} more memories are left for a request to find.`));
}

/** Each limit is lifted in turn. What then appears was left out because of it. */
async function forRequest(query) {
  const asked = { query, as_of: asOf() };
  const [given, unbudgeted, uncounted, nearest] = await Promise.all([
    call("context", { ...asked, max_tokens: Math.round(Number(chosen("budget") || USUAL_BUDGET)) }),
    call("context", { ...asked, max_tokens: NO_BUDGET }),
    call("context", { ...asked, max_tokens: NO_BUDGET, k: MOST }),
    call("recall", { ...asked, k: MOST, distinct: true }),
  ]);
  const seen = new Set(given.hits.map((hit) => idOf(hit.record)));
  const unseen = (hits, why) => hits.filter((hit) => !seen.has(idOf(hit.record)) && seen.add(idOf(hit.record))).map((hit) => [why(hit), hit]);
  const left = [
    ...unseen(unbudgeted.hits, () => "no room in the budget"),
    ...unseen(uncounted.hits, () => "relevant, but not among the best"),
    ...given.hits.filter((hit) => hit.copies > 1).map((hit) => [`${hit.copies} copies take one entry`, hit]),
    ...unseen(nearest, (hit) => `not relevant enough: ${figure(hit.relevance)}`).slice(0, NEAREST),
  ];
  return card("For this request",
    block(given.text, given.omitted ? "Nothing fits the budget." : "Nothing is relevant, so the prompt gets nothing."),
    left.length > 0 && [el("h3", {}, "Left out"), list(left, ([why, hit]) => [el("span", { class: "meta" }, why), linkTo(idOf(hit.record), hit.text)])],
    uncounted.omitted > 0 && el("p", { class: "meta" }, `${uncounted.omitted} more are relevant, and rank lower still.`));
}
