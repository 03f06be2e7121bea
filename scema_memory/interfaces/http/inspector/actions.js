// What a person can do to a memory. Each is a button, and those that need words open a form.

import { amend, asOf, chosen, go } from "./address.js";
import { Unreachable, call } from "./api.js";
import { $, button, el, said } from "./dom.js";
import { direction } from "./words.js";

export const mayChange = () => document.body.dataset.writes === "true" && asOf() === null;

function changed(message) {
  dispatchEvent(new CustomEvent("changed", { detail: message }));
}

/** A button that does its work at once. It takes no second click meanwhile. */
export const direct = (label, done, verb, body, kind) => button(label, async ({ currentTarget }) => {
  currentTarget.disabled = true;
  try {
    await call(verb, body);
    changed(done);
  } finally {
    currentTarget.disabled = false;
  }
}, kind);

function field({ name, label, value = "", long = false, options, ...more }) {
  const input = options ? el("select", {}, options.map((option) => el("option", {}, option)))
    : el(long ? "textarea" : "input", { dir: direction(value), autocomplete: "off", ...more });
  Object.assign(input, { name, value });
  return [el("label", {}, label, input), input];
}

/** A button that opens a form. `send` gets all its values, and those that were changed. */
function asking(label, { title, note, fields = [], confirm = label, kind, send }) {
  return button(label, () => {
    const [namespace, made] = [chosen("namespace"), fields.map(field)];
    const values = () => Object.fromEntries(made.map(([, input]) => [input.name, input.value]));
    const before = values();
    const problem = el("p", { class: "problem", role: "alert" });
    const submit = el("button", { class: kind ?? "primary" }, confirm);
    async function onsubmit(event) {
      event.preventDefault();
      submit.disabled = true;
      const edits = Object.entries(values()).filter(([name, value]) => value !== before[name]);
      try {
        const done = await send((verb, body) => call(verb, body, namespace), values(), Object.fromEntries(edits));
        $("dialog").close();
        changed(done);
      } catch (error) {
        const doubt = error instanceof Unreachable ? " The change may have been made." : "";
        problem.textContent = error.message + doubt;
        submit.disabled = false;
      }
    }
    $("dialog").replaceChildren(el("form", { onsubmit },
      el("h2", {}, title), note && el("p", {}, note), made.map(([labelled]) => labelled), problem,
      el("div", { class: "actions" }, button("Cancel", () => $("dialog").close()), submit)));
    $("dialog").showModal();
  }, kind && "warning");
}

const lines = (text) => text.split("\n").map((line) => line.trim()).filter(Boolean);
const withLists = (values) => Object.fromEntries(Object.entries(values)
  .map(([name, value]) => [name, ["steps", "tags"].includes(name) ? lines(value) : value]));

const wording = ({ body, text }) => (body.steps
  ? [{ name: "name", label: "Name", value: body.name, required: "" },
    { name: "steps", label: "Steps, one a line", value: body.steps.join("\n"), long: true }]
  : [{ name: "text", label: "Text", value: text, long: true, required: "" }]);

export const edit = (record, label = "Edit") => asking(label, {
  title: "Edit this memory",
  note: "For a mistake. If the fact has changed, supersede it instead.",
  confirm: "Save",
  fields: [
    ...wording(record),
    ...(record.body.outcome ? [{ name: "outcome", label: "Outcome", value: record.body.outcome, options: ["unobserved", "succeeded", "failed", "abandoned"] }] : []),
    { name: "subject", label: "Subject", value: record.subject },
    { name: "tags", label: "Tags, one a line", value: record.tags.join("\n"), long: true, rows: 2 },
  ],
  send: (post, _, edits) => post("update", { id: record.id, ...withLists(edits) }).then(() => "Saved."),
});

const supersede = (record) => asking("Supersede", {
  title: "What holds now?",
  note: "It takes this memory's place. The old one stays in the history.",
  fields: wording(record),
  async send(post, values) {
    const { text, ...procedure } = withLists(values);
    const [verb, words] = { episodic: ["remember", { text }], semantic: ["believe", { claim: text }], procedural: ["learn", procedure] }[record.kind];
    const { subject, tags } = record;
    go({ id: (await post(verb, { ...words, subject, tags, supersedes: record.id })).id });
    return "Superseded.";
  },
});

const tally = (record, label, verb, done) => asking(label, {
  title: `${label} this belief`,
  fields: [{ name: "evidence", label: "Evidence (optional)" }],
  send: (post, { evidence }) => post(verb, { id: record.id, evidence: evidence.trim() || null }).then(() => done),
});

export const resolve = ({ body }) => asking("Resolve", {
  title: "What did this branch turn out to be worth?",
  note: `It was projected at ${body.projected}. The first answer stands.`,
  fields: [{ name: "realised", label: "Realised", type: "number", step: "any", required: "" }, { name: "note", label: "Note (optional)" }],
  send: (post, { realised, note }) =>
    post("resolve", { decision: body.decision, hypothesis: body.hypothesis, realised: Number(realised), note }).then(() => "Resolved."),
});

export const drawBelief = (records) => asking("Draw a belief", {
  title: "What do these have in common?",
  confirm: "Save",
  fields: [{ name: "claim", label: "Belief", long: true, required: "" }],
  async send(post, { claim }) {
    await post("believe", { claim, subject: records.at(-1).subject, once: true });
    await post("dismiss", { ids: records.map(({ id }) => id) });
    return "Saved as a belief.";
  },
});

export const forget = ({ id }) => direct("Forget", "Forgotten. It can be revived.", "forget", { id });

const erase = (record) => asking("Erase", {
  title: "Erase this memory and its history for good?",
  note: said(record.text, 200),
  confirm: "Erase for good",
  kind: "danger",
  async send(post) {
    const { server_pending } = await post("erase", { id: record.id });
    go({ id: "" }, { replace: true });
    return server_pending ? "Erased. A Qdrant node is out of reach, and drops its vectors when it is back." : "Erased.";
  },
});

export function actionsFor(record, state) {
  const { id, pinned, kind, body } = record;
  const standing = [
    body.body === "counterfactual" && record.realised === null && resolve(record),
    edit(record),
    direct(pinned ? "Unpin" : "Pin", pinned ? "Unpinned." : "Pinned.", "update", { id, pinned: !pinned }),
    kind === "semantic" && tally(record, "Support", "support", "Supported."),
    kind === "semantic" && tally(record, "Contradict", "contradict", "Contradicted."),
    kind !== "counterfactual" && supersede(record),
    forget(record),
  ];
  const ended = [state !== "expired" && direct("Revive", "Revived.", "revive", { id })];
  const keepOpen = () => amend({ id }); // though it may now leave the list
  return el("div", { class: "actions", onclick: keepOpen }, state === "standing" ? standing : ended, erase(record));
}
