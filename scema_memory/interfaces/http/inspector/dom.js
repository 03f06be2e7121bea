// Elements are built, never parsed from strings, so stored text can only ever be text.

export const $ = (id) => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

export const el = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export function moment(seconds, length = 10) {
  const date = new Date(seconds * 1000);
  return isNaN(date) ? String(seconds) : date.toISOString().slice(0, length).replace("T", " ");
}

export const figure = (value) => (value === null ? "none" : (Math.round(value * 100) / 100 + 0).toFixed(2));
export const shorten = (text, most) => (text.length > most ? `${text.slice(0, most)}…` : text);

export const KINDS = {
  episodic: "Episode",
  semantic: "Belief",
  procedural: "Procedure",
  counterfactual: "Counterfactual",
};

export const badge = (record) =>
  el("span", { class: `badge ${record.kind}` },
    record.body.body === "realisation" ? "Realisation" : KINDS[record.kind]);

export const empty = (title, ...advice) =>
  el("div", { class: "empty" }, el("h2", {}, title), el("p", {}, advice));

export const tile = (label, value) =>
  el("div", { class: "card tile" }, el("strong", {}, value), el("span", {}, label));

export const facts = (pairs) =>
  el("dl", {}, pairs.filter(([, value]) => value || value === 0)
    .flatMap(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]));

export const table = (head, rows) =>
  el("table", {},
    el("thead", {}, el("tr", {}, head.map((name) => el("th", { scope: "col" }, name)))),
    el("tbody", {}, rows.map((row) => el("tr", {}, row.map((cell) => el("td", {}, cell))))));
