// The calibration and health views.

import { asOf, call, turns } from "./api.js";
import { calibrationPlot } from "./charts.js";
import { $, KINDS, el, empty, facts, figure, shorten, table, tile } from "./dom.js";

const calibrating = turns();
const card = (title, ...content) => el("div", { class: "card" }, el("h2", {}, title), ...content);
const newest = (shown, total) => (shown.length < total ? ` (the newest ${shown.length})` : "");

export async function showCalibration() {
  const current = calibrating();
  const as_of = asOf();
  const [report, resolved, open] = await Promise.all([
    call("calibration", { as_of }),
    call("branches", { as_of, resolved: true, k: 200 }),
    call("branches", { as_of, resolved: false, k: 20 }),
  ]);
  if (!current()) return;
  if (!report.recorded) {
    $("calibration").replaceChildren(empty("No branches recorded",
      "An agent calls ", el("code", {}, "decline"), " for an option that it does not take, and ",
      el("code", {}, "resolve"), " if it ever learns what that was worth."));
    return;
  }
  const breakdown = (name, groups) => card(`By ${name.toLowerCase()}`,
    table([name, "Resolved", "Unresolved", "Error", "Bias"], Object.entries(groups).slice(0, 50).map(([label, g]) =>
      [shorten(label, 80) || "(none)", g.resolved, g.unresolved, figure(g.mean_abs_error), figure(g.bias)])));
  $("calibration").replaceChildren(
    el("div", { class: "tiles" },
      tile("resolved", report.resolved), tile("unresolved: counted, never scored", report.unresolved),
      tile("mean absolute error", figure(report.mean_abs_error)), tile("bias (above 0 is optimism)", figure(report.bias))),
    el("div", { class: "columns" },
      card(`Resolved branches${newest(resolved, report.resolved)}`,
        resolved.length ? calibrationPlot(resolved) : el("p", {}, "Nothing has been resolved, so there is nothing to plot.")),
      el("div", { class: "stack" },
        open.length > 0 && card(`Unresolved${newest(open, report.unresolved)}`,
          table(["Branch", "Projected"], open.map((b) => [shorten(b.statement, 160) || "(forgotten)", figure(b.projected)]))),
        breakdown("Reason", report.by_reason), breakdown("Subject", report.by_subject))));
}

export async function showHealth() {
  const stats = await call("stats");
  const lag = stats.lag === null ? "Qdrant is out of reach; writes still work"
    : stats.lag ? `${stats.lag.toLocaleString()} lines behind the log` : "Caught up with the log";
  $("health").replaceChildren(
    el("div", { class: "tiles" },
      Object.entries(KINDS).map(([kind, name]) => tile(`${name.toLowerCase()}s`, stats.counts[kind].toLocaleString()))),
    card("The store, today", facts([
      ["Index", lag],
      ["Corrupt lines", stats.corrupt_lines ? `${stats.corrupt_lines}, skipped; scema-memory verify names them` : "None"],
      ["Not embedded", stats.unembedded > 0 && `${stats.unembedded}, found by their words only`],
      ["Model", `${stats.model ?? "none"}, ${stats.dimension ?? "unknown"} dimensions`],
      ["Qdrant", stats.engine],
      ...Object.entries(stats.collections).map(([kind, name]) => [`${KINDS[kind]}s`, el("code", {}, name)]),
    ])));
}
