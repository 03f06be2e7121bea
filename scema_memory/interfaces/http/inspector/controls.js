// The controls change the address, and show what it says.

import { addressWith, asOf, chosen, go } from "./address.js";
import { $, el } from "./dom.js";
import { KINDS, shorten } from "./words.js";

const TYPING_PAUSE = 150; // milliseconds
const tabs = document.querySelectorAll("[data-view]");
const boxes = () => [...$("kinds").querySelectorAll("[name=kind]")];
let typing = null;

export function showControls(view) {
  Object.assign(document.body.dataset, { showing: view, open: Boolean(chosen("id")) });
  for (const tab of tabs) {
    tab.href = addressWith({ view: tab.dataset.view === "memories" ? "" : tab.dataset.view, id: "" });
    tab.setAttribute("aria-current", tab.dataset.view === view);
  }
  $("back").href = addressWith({ id: "" });
  $("namespace").value = chosen("namespace");
  for (const name of ["day", "query", "budget"]) {
    if (!typing && $(name).value !== chosen(name)) $(name).value = chosen(name);
  }
  for (const box of boxes()) box.checked = chosen("kinds").split(",").includes(box.value);
  $("retired").checked = Boolean(chosen("retired"));
  $("past").hidden = asOf() === null;
  $("past").firstChild.textContent = `Memory as it stood at the end of ${chosen("day")}, UTC.`;
}

export function offerNamespaces(names) {
  const offered = [...$("namespace").options].map((option) => option.value);
  if (JSON.stringify(offered) === JSON.stringify(names)) return;
  $("namespace").replaceChildren(...names.map((name) => el("option", { value: name }, shorten(name, 60))));
}

/** One stretch of typing makes one step of the browser's history. */
let typedTo = null;
function search() {
  clearTimeout(typing);
  typing = null;
  go({ query: $("query").value, budget: $("budget").value, id: "" }, { replace: typedTo === location.hash });
  typedTo = location.hash;
}

$("query").oninput = $("budget").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(search, TYPING_PAUSE);
};
$("search").onsubmit = (event) => {
  event.preventDefault();
  search();
};
$("kinds").prepend(...Object.entries(KINDS).map(([kind, name]) =>
  el("label", { class: `chip ${kind}` }, el("input", { type: "checkbox", name: "kind", value: kind }), `${name}s`)));
$("kinds").onchange = () => {
  const kinds = boxes().filter((box) => box.checked).map((box) => box.value).join();
  go({ kinds, retired: $("retired").checked && "yes", id: "" });
};
$("namespace").onchange = () => go({ namespace: $("namespace").value, id: "" });
$("day").onchange = () => go({ day: $("day").value });
$("today").onclick = () => go({ day: "" });

addEventListener("keydown", (event) => {
  const hits = [...document.querySelectorAll(".hit")];
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.key === "/" && !event.target.matches("input, select, textarea")) {
    event.preventDefault();
    $("query").focus();
  } else if (step && event.target.matches(".hit, #query")) {
    event.preventDefault();
    (hits[hits.indexOf(event.target) + step] ?? (step < 0 ? $("query") : event.target)).focus();
  }
});

const root = document.documentElement;
root.dataset.theme = localStorage.theme ?? "";
$("theme").onclick = () => {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = root.dataset.theme = dark ? "light" : "dark";
};
