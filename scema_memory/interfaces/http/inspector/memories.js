// The list of hits, and one memory in full.

import { asOf, call, turns } from "./api.js";
import { PARTS, decayCurve, scoreBar, tallyBar } from "./charts.js";
import { $, badge, el, empty, facts, figure, moment, shorten } from "./dom.js";

const PAGE = 20;
const [searching, opening] = [turns(), turns()];
let hits = [];

export async function showMemories({ more = false } = {}) {
  const current = searching();
  const query = $("query").value.trim() || null;
  const kinds = [...$("kinds").querySelectorAll(":checked")].map((box) => box.value);
  const offset = more ? hits.length : 0;
  const found = await call("recall", { query, kinds: kinds.length ? kinds : null, k: PAGE + 1, offset, as_of: asOf() });
  if (!current()) return;
  hits = [...hits.slice(0, offset), ...found.slice(0, PAGE)];
  const scale = Math.max(...hits.map((hit) => Object.values(hit.explanation).reduce((sum, v) => sum + Math.abs(v), 0)));
  $("hits").replaceChildren(...hits.map((hit) => el("li", {}, row(hit, scale))));
  $("more").hidden = found.length <= PAGE;
  $("count").textContent = hits.length ? `${hits.length} ${query ? "best matches" : "newest"}` : "";
  const parts = PARTS.filter((name) => hits.some((hit) => hit.explanation[name] > 0));
  const key = (kind, name) => el("span", {}, el("i", { class: `part-${kind}` }), name);
  $("legend").replaceChildren(...parts.map((name) => key(name, name)), parts.length ? key("off", "decay, length") : "");
  $("detail").hidden = !hits.length;
  if (more) $("hits").children[offset]?.firstChild.focus();
  else if (hits.length) await open(hits[0].id);
  else $("hits").append(el("li", {}, nothing(query || kinds.length || asOf())));
}

const nothing = (filtered) => filtered
  ? empty("Nothing matches", "Try other words, more kinds or a later date.")
  : empty("No memories here yet", "Add one with ", el("code", {}, 'scema-memory remember "…"'), ", or connect an agent to ", el("code", {}, "/mcp"), ".");

function row(hit, scale) {
  const ranked = Object.keys(hit.explanation).length > 0;
  return el("button", { class: "hit card", "data-id": hit.id, onclick: () => open(hit.id) },
    el("span", { class: "meta" }, badge(hit.record), moment(hit.record.at),
      hit.standing !== "unobserved" && el("span", { class: "standing" }, hit.standing)),
    el("span", { class: "text" }, shorten(hit.passage ? `…${hit.passage}` : hit.text, 280)),
    el("span", { class: "meta" }, ranked && scoreBar(hit.explanation, scale),
      ranked && el("span", {}, `relevance ${figure(hit.relevance)}`),
      el("span", {}, `confidence ${figure(hit.confidence)}`)));
}

async function open(id) {
  const current = opening();
  const as_of = asOf();
  const [record, history, edges, curve] = await Promise.all([
    call("get", { id, as_of }), call("history", { id, k: 200 }),
    call("relations", { id, as_of, direction: "both", k: 20 }), call("curve", { id, as_of }),
  ]);
  const others = await Promise.all(edges.map((edge) => call("get", { id: edge.from_id === id ? edge.to_id : edge.from_id, as_of })));
  if (!current()) return;
  for (const button of $("hits").querySelectorAll(".hit")) button.setAttribute("aria-current", button.dataset.id === id);
  const { body } = record;
  const tallies = { belief: [body.support, body.contradiction], procedure: [body.successes, body.failures] }[body.body];
  const relation = (edge, other) => el("li", {},
    el("span", { class: "meta" }, `${edge.from_id === id ? "→" : "←"} ${edge.type}`),
    el("button", { class: "link", onclick: () => open(other.id).then(() => $("detail").focus()) }, shorten(other.text, 120)));
  $("detail").replaceChildren(el("div", {},
    el("p", { class: "meta" }, badge(record), el("code", {}, id)),
    el("p", { class: "whole", tabindex: 0 }, body.name ?? record.text),
    body.steps && el("ol", { class: "steps" }, body.steps.map((step) => el("li", {}, step))),
    el("p", { class: "meta" }, tallies && tallyBar(...tallies), el("span", { class: "standing" }, record.standing)),
    described(record),
    el("h3", {}, "Confidence, with decay"),
    decayCurve(curve, as_of ?? Date.now() / 1000),
    edges.length > 0 && [el("h3", {}, "Relations"), el("ul", {}, edges.map((edge, n) => relation(edge, others[n])))],
    el("h3", {}, history.length < 200 ? "History" : "History: the first 200 lines"),
    el("ul", {}, history.map((line) => el("li", { class: as_of && line.at > as_of ? "later" : "" },
      el("span", { class: "meta" }, moment(line.at, 16)), el("span", {}, shorten(change(line), 200)))))));
}

function described(record) {
  const { body } = record;
  const list = (items) => items?.length > 0 && shorten(items.join("; "), 2000);
  return facts([
    ["Branch", body.decision && `${body.decision} / ${body.hypothesis}`], ["Reason", body.reason],
    ["Subject", record.subject], ["Source", record.source], ["Session", record.session], ["Tags", list(record.tags)],
    ["Evidence", list(body.evidence)], ["For", list(record.evidence_for)], ["Against", list(record.evidence_against)],
    ["Supersedes", record.supersedes], ["Superseded", record.superseded_at && moment(record.superseded_at)],
    ["Expires", record.expires_at && moment(record.expires_at, 16)],
    ["Metadata", Object.keys(record.metadata).length > 0 && shorten(JSON.stringify(record.metadata), 2000)],
  ]);
}

function change({ body, revision }) {
  const because = body.evidence ? `: ${body.evidence}` : "";
  switch (body.body) {
    case "reinforcement": return `${body.success ? "Succeeded" : "Failed"}, confidence ${figure(body.confidence)}${because}`;
    case "tally": return `${body.supports ? "Supported" : "Contradicted"}${because}`;
    case "update": return `Updated ${Object.keys(body.fields).join(", ")}`;
    case "expiry": return body.expires_at === null ? "Expiry cleared" : `Set to expire on ${moment(body.expires_at)}`;
    case "relation": return `Related: ${body.type} ${body.to}`;
    case "unrelation": return `No longer related to ${body.to}`;
    case "forgetting": return "Forgotten";
    case "supersession": return "Superseded";
    case "erasure": return "Erased";
    default: return `${revision ? "Revised" : "Recorded"}: ${body.what ?? body.claim ?? body.name ?? body.statement ?? body.note}`;
  }
}
