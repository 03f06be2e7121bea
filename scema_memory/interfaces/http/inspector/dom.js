// Elements are built, never parsed from strings, so stored text can only ever be text.

import { addressOf } from "./address.js";
import { KINDS, direction, figure, moment, shorten } from "./words.js";

export const $ = (id) => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child || child === 0) element.append(child);
  return element;
}

export const el = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** A user's text, in its own direction. */
export const said = (text, most = Infinity) =>
  el("bdi", { dir: direction(text), class: "said" }, shorten(text, most));

export const number = (value) => el("span", { class: "number" }, figure(value));

export const button = (label, onclick, kind = "") => el("button", { type: "button", class: kind, onclick }, label);

export const linkTo = (id, text, most = 160) => el("a", { href: addressOf(id) }, said(text, most));

export const badge = (record) =>
  el("span", { class: `badge ${record.kind}` },
    record.body.body === "realisation" ? "Realisation" : KINDS[record.kind]);

/** A memory's kind, day and standing in one line. */
export const heading = (record, state) =>
  el("span", { class: "meta" }, badge(record), moment(record.at),
    record.pinned && el("span", { class: "flag" }, "pinned"),
    state && state !== "standing" && el("span", { class: "flag ended" }, state),
    record.standing !== "unobserved" && el("span", { class: "standing" }, record.standing));

export const card = (title, ...content) => el("div", { class: "card" }, el("h2", {}, title), ...content);

export const empty = (title, ...advice) =>
  el("div", { class: "empty" }, el("h2", {}, title), el("p", {}, advice));

export const tile = (label, value) =>
  el("div", { class: "card tile" }, el("strong", {}, value), el("span", {}, label));

export const facts = (pairs) =>
  el("dl", {}, pairs.filter(([, value]) => value || value === 0)
    .flatMap(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]));

/** Fills `holder` a few at a time, and returns the button that says how many are left. */
function unfolding(holder, items, draw) {
  let shown = 0;
  const more = button("", () => unfold(500), "more");
  function unfold(count) {
    holder.append(...items.slice(shown, (shown += count)).map(draw));
    const left = items.length - shown;
    more.textContent = left > 500 ? `Show 500 more of ${items.length}` : `Show all ${items.length}`;
    more.hidden = left <= 0;
  }
  unfold(items.length > 15 ? 10 : 15);
  return more;
}

export function list(items, draw) {
  const holder = el("ul", { class: "rows" });
  return el("div", {}, holder, unfolding(holder, items, (item) => el("li", {}, draw(item))));
}

export function table(head, items, draw) {
  const body = el("tbody");
  const more = unfolding(body, items, (item) => el("tr", {}, draw(item).map((cell) => el("td", {}, cell))));
  const names = el("thead", {}, el("tr", {}, head.map((name) => el("th", { scope: "col" }, name))));
  return el("div", {}, el("table", {}, names, body), more);
}
