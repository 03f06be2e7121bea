// One memory in full.

import { actionsFor, mayChange } from "./actions.js";
import { asOf, idOf } from "./address.js";
import { NotFound, call } from "./api.js";
import { colourOf, decayCurve, tallyBar } from "./charts.js";
import { el, empty, facts, heading, linkTo, list, number, said } from "./dom.js";
import { PARTS, figure, moment } from "./words.js";

const section = (title, ...content) => el("section", {}, el("h3", {}, title), ...content);
const row = (label, content) => [el("span", { class: "meta" }, label), content];

/** `hit` is its place in the search, if it has one. */
export async function detailOf(id, hit) {
  try {
    return drawn(await call("portrait", { id, as_of: asOf() }), hit);
  } catch (error) {
    if (!(error instanceof NotFound)) throw error;
    return empty("No such memory", asOf() === null ? "It is not in this namespace, or it has been erased." : "It was not there on that day.");
  }
}

function drawn({ record, state, now, history, curve, related, before, after, values }, hit) {
  const { body } = record;
  const tallies = { belief: [body.support, body.contradiction], procedure: [body.successes, body.failures] }[body.body];
  const linked = (other) => (other.id === record.id ? el("strong", {}, said(other.text, 160)) : linkTo(other.id, other.text));
  const relation = ({ edge, direction, record: other }) => row([direction === "outgoing" ? "→" : "←", said(edge.type, 60)], linked(other));
  const value = (other) => row([moment(other.at), other.superseded_at === null && el("span", { class: "flag" }, "current")], linked(other));
  return el("div", {},
    heading(record, state),
    el("p", { class: "whole", tabindex: 0 }, said(body.name ?? record.text)),
    body.steps && el("ol", { class: "steps" }, body.steps.map((step) => el("li", {}, said(step)))),
    tallies && el("p", { class: "meta" }, tallyBar(...tallies)),
    mayChange() && state !== "shared" && actionsFor(record, state),
    described(record),
    hit && Object.keys(hit.explanation).length > 0 && section("Why it ranks here", why(hit)),
    values.length > 1 && section("Values over time", list(values, value)),
    before.length + after.length > 0 &&
      section("In its conversation", list([...before, record, ...after], (turn) => row(said(turn.source, 40), linked(turn)))),
    related.length > 0 && section("Relations", list(related, relation)),
    curve.length > 0 && section("Confidence, with decay", decayCurve(curve, now, asOf() === null ? "now" : "then")),
    history.length > 0 && section("History", list(history.toReversed(), (line) => row(moment(line.at, 16), el("span", {}, change(line))))));
}

function why({ explanation, score }) {
  const parts = Object.entries(explanation).filter(([, value]) => value).sort(([, a], [, b]) => b - a);
  const line = (name, value, meaning) =>
    el("tr", {}, el("th", { scope: "row" }, name), el("td", {}, number(value)), el("td", {}, meaning));
  const named = (name, value) => [el("i", { class: `swatch ${colourOf(name, value)}` }), name];
  return el("table", { class: "why" },
    el("tbody", {}, parts.map(([name, value]) => line(named(name, value), value, PARTS[name]))),
    el("tfoot", {}, line("Total", score, "the highest comes first")));
}

function described(record) {
  const { body } = record;
  const text = (value) => value && said(value, 2000);
  const several = (items) => items?.length > 0 && list(items, text);
  const other = (id) => id && linkTo(idOf({ ...record, id }), id);
  return facts([
    ["Id", el("code", {}, said(idOf(record)))],
    ["Branch", body.decision && [said(body.decision), " / ", said(body.hypothesis)]], ["Reason", text(body.reason)],
    ["Subject", text(record.subject)], ["Key", text(record.key)], ["Source", text(record.source)],
    ["Session", text(record.session)], ["Tags", several(record.tags)], ["Evidence", several(body.evidence)],
    ["For", several(record.evidence_for)], ["Against", several(record.evidence_against)],
    ["Supersedes", other(record.supersedes)], ["Superseded", record.superseded_at && moment(record.superseded_at)],
    ["Superseded by", other(record.superseded_by)], ["Expires", record.expires_at && moment(record.expires_at, 16)],
    ["Metadata", Object.keys(record.metadata).length > 0 && el("code", {}, JSON.stringify(record.metadata))],
  ]);
}

function change({ body, revision }) {
  const because = body.evidence ? [": ", said(String(body.evidence), 200)] : [];
  const other = body.to && linkTo(body.to, body.to);
  switch (body.body) {
    case "reinforcement": return [`${body.success ? "Succeeded" : "Failed"}, confidence ${figure(body.confidence)}`, ...because];
    case "tally": return [body.supports ? "Supported" : "Contradicted", ...because];
    case "update": return `Updated ${Object.keys(body.fields).join(", ") || "its vector"}`;
    case "expiry": return body.expires_at === null ? "Expiry cleared" : `Set to expire on ${moment(body.expires_at)}`;
    case "relation": return ["Related: ", said(body.type), " ", other];
    case "unrelation": return ["No longer related to ", other];
    case "absorption": return ["Took the place of ", other];
    case "release": return ["Gave its place back to ", other];
    case "dismissal": return "Kept in a review";
    case "forgetting": return "Forgotten";
    case "supersession": return "Superseded";
    case "revival": return "Revived";
    case "erasure": return "Erased";
    default: return [revision ? "Revised: " : "Recorded: ", said(body.what ?? body.claim ?? body.name ?? body.statement ?? body.note, 200)];
  }
}
