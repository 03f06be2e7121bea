// Shows the view that the address names. What is on the page is of that address, or it is gone.

import { amend, chosen } from "./address.js";
import { Unauthorised, Unreachable, call } from "./api.js";
import { offerNamespaces, showControls } from "./controls.js";
import { $ } from "./dom.js";
import { forgetMemories, memories } from "./memories.js";
import { prompt } from "./prompt.js";
import { calibration, health } from "./reports.js";
import { review } from "./review.js";

const [RETRY, NOTICE] = [2000, 6000]; // milliseconds
const asReport = (view) => async () => {
  const content = await view();
  return () => $("report").replaceChildren(content);
};
const VIEWS = { memories, review: asReport(review), prompt: asReport(prompt), calibration: asReport(calibration), health: asReport(health) };
let [turn, scope, signedIn, retrying, fading] = [0, null, false];

function clear() {
  forgetMemories();
  for (const id of ["hits", "count", "detail", "report"]) $(id).replaceChildren();
  $("more").hidden = true;
  scope = null;
}

async function signIn() {
  const [about, names] = await Promise.all([call("about", {}, ""), call("namespaces", { k: null }, "")]);
  const usual = names.includes(about.namespace) ? about.namespace : names[0] ?? about.namespace;
  if (!chosen("namespace")) amend({ namespace: usual });
  offerNamespaces([...new Set([about.namespace, ...names, chosen("namespace")])]);
  document.body.dataset.writes = !about.read_only;
  signedIn = true;
}

async function show(how) {
  const mine = ++turn;
  const view = Object.hasOwn(VIEWS, chosen("view")) ? chosen("view") : "memories";
  const wanted = () => [view, chosen("namespace"), chosen("day")].join("\n");
  clearTimeout(retrying);
  if (scope !== wanted()) clear();
  showControls(view);
  $("views").setAttribute("aria-busy", true);
  try {
    if (!signedIn || $("namespace").value !== chosen("namespace") || !chosen("namespace")) await signIn();
    if (mine !== turn) return;
    showControls(view);
    const draw = await VIEWS[view](how);
    if (mine !== turn) return;
    draw();
    scope = wanted();
    $("error").hidden = true;
  } catch (error) {
    if (mine !== turn) return;
    clear();
    complain(error);
    if (!(error instanceof Unauthorised)) retrying = setTimeout(show, error instanceof Unreachable ? RETRY : 5 * RETRY);
  }
  $("views").setAttribute("aria-busy", false);
}

function complain(error) {
  $("error").textContent = error instanceof Unreachable ? `${error.message} Trying again.` : error.message;
  $("error").hidden = false;
  if (error instanceof Unauthorised) {
    $("error").textContent = "That token is not valid.";
    $("error").hidden = !sessionStorage.token;
    signOut();
  }
}

function signOut() {
  turn++;
  clearTimeout(retrying);
  delete sessionStorage.token;
  signedIn = false;
  clear();
  offerNamespaces([]);
  $("dialog").close();
  document.body.dataset.showing = "sign-in";
  $("token").focus();
}

function start() {
  if (chosen("token")) {
    sessionStorage.token = chosen("token");
    amend({ token: "" });
    signedIn = false;
    clear();
  }
  return sessionStorage.token ? show() : signOut();
}

$("sign-in").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.token = $("token").value.trim();
  $("token").value = "";
  start();
};
$("sign-out").onclick = () => {
  history.replaceState(null, "", location.pathname);
  $("error").hidden = true;
  signOut();
};
$("more").onclick = () => show({ more: true });

addEventListener("changed", ({ detail }) => {
  $("notice").textContent = detail;
  clearTimeout(fading);
  fading = setTimeout(() => $("notice").replaceChildren(), NOTICE);
  forgetMemories();
  show();
});
addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  complain(event.reason);
  if (event.reason instanceof Unreachable) show();
});
addEventListener("hashchange", start);
start();
