// Wires the controls to the views.

import { Unauthorised, asOf, call } from "./api.js";
import { $, KINDS, el } from "./dom.js";
import { showMemories } from "./memories.js";
import { showCalibration, showHealth } from "./reports.js";

const VIEWS = { memories: showMemories, calibration: showCalibration, health: showHealth };
const tabs = document.querySelectorAll("[data-view]");
let view = "memories";

function reveal(id) {
  for (const name of ["sign-in", ...Object.keys(VIEWS)]) $(name).hidden = name !== id;
  for (const tab of tabs) tab.setAttribute("aria-current", tab.dataset.view === id);
}

function refresh() {
  $("error").hidden = true;
  $("past").hidden = !asOf();
  $("past").firstChild.textContent = `Memory as it stood at the end of ${$("as-of").value}, UTC.`;
  reveal(view);
  return VIEWS[view]();
}

async function start() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) {
    sessionStorage.token = token;
    history.replaceState(null, "", location.pathname);
  }
  $("namespace").replaceChildren();
  const [{ namespace, total }, others] = await Promise.all([call("stats"), call("namespaces", { k: 200 })]);
  $("namespace").append(...[...new Set([namespace, ...others])].map((name) => el("option", { value: name }, name)));
  if (!total && others.length) $("namespace").value = others[0];
  await refresh();
}

addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  const unauthorised = event.reason instanceof Unauthorised;
  $("error").textContent = unauthorised ? "That token is not valid." : event.reason.message;
  $("error").hidden = unauthorised && !sessionStorage.token;
  if (unauthorised) {
    reveal("sign-in");
    $("token").focus();
  }
});

addEventListener("keydown", (event) => {
  const buttons = [...document.querySelectorAll(".hit")];
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.key === "/" && !event.target.matches("input, select")) {
    event.preventDefault();
    $("query").focus();
  } else if (step && event.target.matches(".hit, #query")) {
    event.preventDefault();
    (buttons[buttons.indexOf(event.target) + step] ?? (step < 0 ? $("query") : event.target)).focus();
  }
});

const submitted = (then) => (event) => {
  event.preventDefault();
  return then();
};
let typing;
$("query").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(refresh, 150);
};
$("search").onsubmit = submitted(refresh);
$("sign-in").onsubmit = submitted(() => {
  sessionStorage.token = $("token").value.trim();
  return start();
});
$("kinds").append(...Object.entries(KINDS).map(([kind, name]) =>
  el("label", { class: `chip ${kind}` }, el("input", { type: "checkbox", value: kind }), `${name}s`)));
$("kinds").onchange = $("namespace").onchange = $("as-of").onchange = refresh;
$("more").onclick = () => showMemories({ more: true });
$("today").onclick = () => {
  $("as-of").value = "";
  refresh();
};
for (const tab of tabs) {
  tab.onclick = () => {
    view = tab.dataset.view;
    refresh();
  };
}

const root = document.documentElement;
root.dataset.theme = localStorage.theme ?? "";
$("theme").onclick = () => {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = root.dataset.theme = dark ? "light" : "dark";
};
addEventListener("hashchange", start);
start();
