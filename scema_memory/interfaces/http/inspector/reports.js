// The calibration and health views.

import { asOf } from "./address.js";
import { call } from "./api.js";
import { calibrationPlot } from "./charts.js";
import { card, el, empty, facts, linkTo, number, said, table, tile } from "./dom.js";
import { KINDS, figure } from "./words.js";

export async function calibration() {
  const as_of = asOf();
  const [report, branches] = await Promise.all([call("calibration", { as_of }), call("branches", { as_of, k: null })]);
  if (!report.recorded) {
    return empty("No branches recorded",
      "An agent calls ", el("code", {}, "decline"), " for an option that it does not take, and ",
      el("code", {}, "resolve"), " if it ever learns what that was worth.");
  }
  const [open, resolved] = [true, false].map((wanted) => branches.filter((b) => (b.realised === null) === wanted));
  const named = (branch) => linkTo(branch.id, branch.statement || "(forgotten)");
  const breakdown = (name, groups) => card(`By ${name.toLowerCase()}`,
    table([name, "Resolved", "Open", "Error", "Bias"], Object.entries(groups), ([label, g]) =>
      [said(label || "(none)", 160), g.resolved, g.unresolved, number(g.mean_abs_error), number(g.bias)]));
  return el("div", {},
    el("div", { class: "tiles" },
      tile("resolved", report.resolved), tile("unresolved: counted, never scored", report.unresolved),
      tile("mean absolute error", figure(report.mean_abs_error)), tile("bias (above 0 is optimism)", figure(report.bias))),
    el("div", { class: "columns" },
      card("Resolved branches", resolved.length
        ? [calibrationPlot(resolved), table(["Branch", "Projected", "Realised"], resolved, (b) => [named(b), number(b.projected), number(b.realised)])]
        : el("p", {}, "Nothing has been resolved, so there is nothing to plot.")),
      el("div", { class: "stack" },
        open.length > 0 && card("Unresolved", table(["Branch", "Projected"], open, (b) => [named(b), number(b.projected)])),
        breakdown("Reason", report.by_reason), breakdown("Subject", report.by_subject))));
}

export async function health() {
  const stats = await call("stats", { as_of: asOf() });
  const lag = stats.lag === null ? "Qdrant is out of reach; writes still work"
    : stats.lag ? `${stats.lag.toLocaleString()} lines behind the log` : "Caught up with the log";
  return el("div", {},
    el("div", { class: "tiles" },
      Object.entries(KINDS).map(([kind, name]) => tile(`${name.toLowerCase()}s`, stats.counts[kind].toLocaleString()))),
    asOf() === null && card("The whole store", facts([
      ["Index", lag],
      ["Corrupt lines", stats.corrupt_lines ? `${stats.corrupt_lines}, skipped; scema-memory verify names them` : "None"],
      ["Not embedded", stats.unembedded > 0 && `${stats.unembedded}, found by their words only`],
      ["Model", `${stats.model ?? "none"}, ${stats.dimension ?? "unknown"} dimensions`],
      ["Qdrant", stats.engine],
      ...Object.entries(stats.collections).map(([kind, name]) => [`${KINDS[kind]}s`, el("code", {}, name)]),
    ])));
}
