// The list of memories, beside the one that is open.

import { addressOf, addressWith, asOf, chosen, idOf } from "./address.js";
import { call, first } from "./api.js";
import { scoreBar } from "./charts.js";
import { detailOf } from "./detail.js";
import { $, el, empty, heading, said } from "./dom.js";
import { figure } from "./words.js";

const PAGE = 20;
let shown = { search: null, hits: [], more: false };

export function forgetMemories() {
  shown = { search: null, hits: [], more: false };
}

/** A listing goes on from its cursor. A ranking may have shifted, so it is read from its start. */
async function following(hits) {
  const query = chosen("query").trim();
  const filters = { kinds: chosen("kinds") ? chosen("kinds").split(",") : null, as_of: asOf() };
  const count = hits.length + PAGE + 1;
  let found;
  if (chosen("retired")) found = await first(count, "retired", { query, ...filters });
  else if (query) found = await first(count, "recall", { query, ...filters });
  else found = await call("recall", { k: PAGE + 1, after: hits.at(-1)?.cursor, ...filters });
  const seen = new Set(hits.map((hit) => idOf(hit.record)));
  const fresh = found.filter((hit) => !seen.has(idOf(hit.record)));
  return { hits: [...hits, ...fresh.slice(0, PAGE)], more: fresh.length > PAGE };
}

/** Like every view, it fetches first, and returns the function that shows what it got. */
export async function memories({ more = false } = {}) {
  const search = addressWith({ id: "" });
  const known = search === shown.search;
  const list = known && !more ? shown : { search, ...await following(known ? shown.hits : []) };
  const id = chosen("id") || (list.hits[0] && idOf(list.hits[0].record));
  const detail = id && await detailOf(id, list.hits.find((hit) => hit.explanation && idOf(hit.record) === id));
  return () => {
    const [earlier, moved] = [known ? shown.hits.length : 0, $("detail").dataset.id !== chosen("id")];
    if (list !== shown) draw((shown = list));
    for (const link of $("hits").querySelectorAll(".hit")) link.setAttribute("aria-current", link.dataset.id === id);
    $("detail").replaceChildren(detail || "");
    $("detail").dataset.id = chosen("id");
    if (more) $("hits").children[earlier]?.firstChild.focus();
    else if (moved) bringIntoView();
  };
}

/** A narrow window shows either the list or the memory. */
function bringIntoView() {
  $("detail").scrollTop = 0;
  const listed = $("hits").offsetParent !== null;
  if (!listed) scrollTo(0, 0);
  if (chosen("id") && !(listed && document.activeElement.matches(".hit, input"))) $("detail").focus({ preventScroll: true });
}

function draw({ hits, more }) {
  const size = (hit) => Object.values(hit.explanation ?? {}).reduce((sum, value) => sum + Math.abs(value), 0);
  const scale = Math.max(...hits.map(size));
  $("hits").replaceChildren(...hits.map((hit) => el("li", {}, row(hit, size(hit) > 0 && scale))));
  if (!hits.length) $("hits").append(el("li", {}, nothing()));
  $("more").hidden = !more;
  $("count").textContent = hits.length ? `${hits.length} ${scale > 0 ? "best matches" : "newest"}` : "";
}

function nothing() {
  if (["query", "kinds", "day", "retired"].some(chosen)) return empty("Nothing matches", "Try other words, more kinds or a later date.");
  return empty("No memories here yet", "Add one with ", el("code", {}, 'scema-memory remember "…"'), ", or connect an agent to ", el("code", {}, "/mcp"), ".");
}

function row({ record, state, passage, explanation, relevance, confidence }, scale) {
  return el("a", { class: "hit card", "data-id": idOf(record), href: addressOf(idOf(record)) },
    heading(record, idOf(record) === record.id ? state : "shared"),
    said(passage ? `…${passage}` : record.text, 280),
    !state && el("span", { class: "meta" },
      scale > 0 && [scoreBar(explanation, scale), el("span", {}, `relevance ${figure(relevance)}`)],
      el("span", {}, `confidence ${figure(confidence)}`)));
}
