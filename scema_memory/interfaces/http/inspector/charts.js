// Bars and plots.

import { addressOf } from "./address.js";
import { el, svg } from "./dom.js";
import { figure, moment, tick } from "./words.js";

const COLOURED = ["meaning", "tokens", "keywords", "neighbours", "name", "date"];
export const colourOf = (part, value) => (value > 0 ? `part-${COLOURED.includes(part) ? part : "other"}` : "part-off");

function segment(kind, share) {
  const part = el("i", { class: kind });
  part.style.width = `${100 * share}%`;
  return part;
}

/** What adds to a score in colours, then what is taken off in stripes. */
export function scoreBar(explanation, scale) {
  const parts = Object.entries(explanation).filter(([, value]) => Math.abs(value) >= 0.005);
  const label = parts.map(([name, value]) => `${name} ${figure(value)}`).join(", ");
  const drawn = [...parts.filter(([, v]) => v > 0), ...parts.filter(([, v]) => v < 0)];
  return el("span", { class: "bar", role: "img", "aria-label": label },
    drawn.map(([name, value]) => segment(colourOf(name, value), Math.abs(value) / scale)));
}

export function tallyBar(inFavour, against) {
  const total = inFavour + against || 1;
  return el("span", { class: "bar", role: "img", "aria-label": `${inFavour} for, ${against} against` },
    segment("for", inFavour / total), segment("against", against / total));
}

const linear = (from, to, start, end) => (value) => start + ((value - from) / (to - from || 1)) * (end - start);
const text = (x, y, anchor, content, more = {}) => svg("text", { x, y, "text-anchor": anchor, ...more }, content);
const line = (x1, y1, x2, y2, kind) => svg("line", { x1, y1, x2, y2, class: kind });

export function decayCurve(points, now, label) {
  const [first, last] = [points[0][0], points.at(-1)[0]];
  const [x, y] = [linear(first, last, 30, 392), linear(0, 1, 118, 14)];
  const path = (some) => some.map(([time, value]) => `${x(time)},${y(value)}`).join(" ");
  const today = Math.max(1, points.findLastIndex(([time]) => time <= now) + 1);
  const mark = x(Math.min(Math.max(now, first), last));
  return svg("svg", { viewBox: "0 0 400 138", role: "img", "aria-label": "Decayed confidence over time" },
    [0, 0.5, 1].flatMap((v) => [line(30, y(v), 392, y(v), "grid"), text(24, y(v) + 4, "end", String(v))]),
    line(mark, 12, mark, 118, "axis"),
    text(mark, 9, mark < 50 ? "start" : "middle", label),
    svg("polyline", { points: path(points.slice(0, today)), class: "curve" }),
    svg("polyline", { points: path(points.slice(today - 1)), class: "curve ahead" }),
    text(30, 134, "start", moment(first)),
    text(392, 134, "end", moment(last)));
}

/** Resolved branches only: an unresolved one has no place on the vertical axis. */
export function calibrationPlot(branches) {
  const values = branches.flatMap((branch) => [branch.projected, branch.realised]).sort((a, b) => a - b);
  const low = Math.min(0, values[0]);
  const high = values.at(-1) > 0.5 ? Math.max(1, values.at(-1)) : Math.max(0, values.at(-1)) || (low ? 0 : 1);
  const [x, y] = [linear(low, high, 64, 380), linear(low, high, 348, 12)];
  const ticks = [0, 1, 2, 3, 4].map((step) => low + (step * (high - low)) / 4);
  return svg("svg", { viewBox: "0 0 404 388", role: "group", "aria-label": "Projected against realised" },
    ticks.flatMap((v) => [
      line(64, y(v), 380, y(v), "grid"), line(x(v), 12, x(v), 348, "grid"),
      text(58, y(v) + 4, "end", tick(v)), text(x(v), 364, "middle", tick(v)),
    ]),
    line(x(low), y(low), x(high), y(high), "axis ahead"),
    text(72, 28, "start", "better than projected"),
    text(372, 338, "end", "worse than projected"),
    text(222, 384, "middle", "Projected"),
    text(-180, 11, "middle", "Realised", { transform: "rotate(-90)" }),
    branches.map((b) => svg("a", { href: addressOf(b.id), tabindex: -1 },
      svg("circle", { cx: x(b.projected), cy: y(b.realised), r: 6, class: "dot" },
        svg("title", {}, `${b.statement}: projected ${b.projected}, realised ${b.realised}`)))));
}
