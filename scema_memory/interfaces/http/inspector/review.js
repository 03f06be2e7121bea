// What needs a decision, with a button for each way to decide.

import { direct, drawBelief, edit, forget, mayChange, resolve } from "./actions.js";
import { asOf } from "./address.js";
import { call } from "./api.js";
import { el, empty, heading, linkTo } from "./dom.js";

const MOST = 30;
const TITLES = {
  update: "One may outdate the other",
  failing: "A procedure is failing",
  contested: "A belief is contested",
  duplicate: "These seem to say the same",
  recurring: "This keeps happening",
  open: "A branch has long been open",
};

export async function review() {
  if (asOf() !== null) return empty("A review is of today's memory", "Go back to today to see it.");
  const items = await call("review", { k: MOST + 1 });
  if (!items.length) return empty("Nothing needs a decision", "Duplicates, and what is outdated, contested or failing, would show here.");
  return el("div", { class: "stack" },
    items.slice(0, MOST).map(drawn),
    items.length > MOST && el("p", { class: "meta" }, "More will show as you decide these."));
}

function drawn(item) {
  const side = (record) => el("div", {}, heading(record), linkTo(record.id, record.text, 600));
  return el("article", { class: "card item" },
    el("h2", {}, TITLES[item.reason]),
    el("p", { class: "meta" }, item.advice),
    el("div", { class: "sides" }, item.records.map(side)),
    mayChange() && el("div", { class: "actions" }, decisions(item)));
}

function decisions({ reason, ids, records }) {
  const [one, other] = ids;
  const keep = (label) => direct(label, "Kept as it is.", "dismiss", { ids });
  const merge = (label, keep_id, id) => direct(label, "Merged.", "merge", { keep_id, ids: [id] });
  switch (reason) {
    case "update": return [direct("Supersede the first", "Superseded.", "supersede", { id: one, by: other }), keep("Keep both")];
    case "duplicate": return [merge("Merge into the first", one, other), merge("Merge into the second", other, one), keep("Keep both")];
    case "recurring": return [drawBelief(records), keep("Leave it")];
    case "open": return [resolve(records[0]), keep("Leave it")];
    default: return [edit(records[0], "Correct"), forget(records[0]), keep("Keep it")];
  }
}
