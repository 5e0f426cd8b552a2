// The editor of one definition: tabs, saving, and problems shown beside their fields.

import { ask } from "./consequences.js";
import { dialog, el, newId } from "./dom.js";
import "./expressions.js";
import { control, field, labelOf, record } from "./fields.js";
import { parse } from "./json.js";
import { backtest, decidesDifferently } from "./triggers.js";
import "./types.js";
import "./values.js";
import "./workbench.js";

const root = document.getElementById("editor");
const summary = el("div.fx-note.fx-bad", { role: "alert", tabindex: -1, hidden: true });
const followers = new Map();
let places = new Map();
let objections = [];
let isSaved = false;

const editor = {
  ...parse(root.dataset.editor),

  // Without a path, as when one field only peeks at another, nothing is recorded.
  locate: (path, error, input) => path && places.set(JSON.stringify(path), { error, input }),
  object: (path, message) => path && objections.push({ path, message, text: `${path.join(".")}: ${message}` }),
  onChange: (element, follow) => followers.set(element, follow),
  changed() {
    for (const [element, follow] of followers) element.isConnected ? follow() : followers.delete(element);
  },

  draft(path) {
    const shown = editor.schema.properties;
    const kept = Object.entries(editor.definition).filter(([key]) => shown && !(key in shown));
    const read = Object.assign({}, ...forms.map((form) => form.read(path)));
    const lists = editor.schema.required?.filter((key) => shown[key]?.type === "array") ?? [];
    return { ...Object.fromEntries([...kept, ...lists.map((key) => [key, []])]), ...read };
  },

  // With `once`, sending the same again has no second effect.
  async post(url, more = {}, { once = false } = {}) {
    const body = { slug: slug.read() ?? "", definition: editor.draft(), base: editor.base, ...more };
    try {
      // Signing in again, in another tab, changes the cookie.
      const token = document.cookie.match(/(?:^|; )csrftoken=(\w+)/)?.[1] ?? root.dataset.token;
      const ticket = once ? root.dataset.ticket : root.dataset.ticket.replace(/^\w+/, "");
      const headers = { "X-CSRFToken": token, "Fluxo-Ticket": ticket, "Content-Type": "application/json" };
      const response = await fetch(url, { method: "POST", headers, body: JSON.stringify(body), redirect: "error" });
      if (response.ok) return parse(await response.text());
    } catch {
      // Said below, since the user can do the same about either.
    }
    const text = "Fluxo could not be reached, or you are no longer signed in. Check in another tab, then try again.";
    return { problems: [{ path: [], message: text, text }] };
  },

  show(problems) {
    for (const each of root.querySelectorAll(".fx-error[role=alert]")) each.textContent = "";
    for (const each of root.querySelectorAll("[aria-invalid]")) each.removeAttribute("aria-invalid");
    for (const tab of tabs.values()) tab.classList.remove("fx-has-problem");
    places = new Map();
    slug.read(["$slug"]);
    editor.draft([]);
    const found = problems.map(mark);
    summary.hidden = !problems.length;
    const count = found.filter(Boolean).length;
    const unplaced = problems.filter((_, index) => !found[index]).map((each) => el("p", {}, each.text));
    summary.replaceChildren(el("strong", {}, "Nothing was saved."), count ? ` ${count} ${count > 1 ? "fields need" : "field needs"} attention.` : "", ...unplaced);
    const first = found.find(Boolean);
    if (first) open(first.error.closest("[data-tab]"));
    document.dispatchEvent(new CustomEvent("fx-problems", { detail: first?.error }));
    (first?.input ?? summary).focus();
  },
};

// Shows a problem at the nearest field that the form has.
function mark({ path, message }) {
  const prefixes = path.map((_, index) => JSON.stringify(path.slice(0, path.length - index)));
  const place = prefixes.map((key) => places.get(key)).find((each) => each && !each.error.closest("[hidden]:not([data-tab])"));
  if (!place) return undefined;
  place.error.textContent = `${place.error.textContent} ${message}`.trim();
  place.input?.setAttribute("aria-invalid", "true");
  for (let box = place.error.closest("details"); box; box = box.parentElement.closest("details")) box.open = true;
  tabs.get(place.error.closest("[data-tab]")).classList.add("fx-has-problem");
  return place;
}

function open(panel) {
  for (const [each, tab] of tabs) {
    each.hidden = each !== panel;
    tab.setAttribute("aria-selected", each === panel);
  }
  document.getElementById("savebar")?.toggleAttribute("hidden", !panels.includes(panel));
  history.replaceState(null, "", `#${encodeURIComponent(panel.dataset.tab)}`);
}

function showOnce(secrets) {
  const lines = Object.entries(secrets).flatMap(([name, value]) => [el("h3", {}, name), el("pre.fx-code", {}, value)]);
  const done = el("button.fx-button.fx-primary", { onclick: () => box.close() }, "I have copied the key");
  const box = dialog("Copy the key now", el("p", {}, "Fluxo stores it encrypted, and never shows it again."), ...lines, done);
  box.addEventListener("cancel", (event) => event.preventDefault());
  return new Promise((resolve) => box.addEventListener("close", resolve));
}

async function save(extra) {
  objections = [];
  const definition = { ...editor.draft([]), ...extra };
  if (objections.length) return editor.show([...objections]);
  const url = root.dataset.backtest;
  if (url && decidesDifferently(loaded, definition) && !(await backtest(editor, url))) return;
  let answers = {};
  let response;
  while ((response = await editor.post(location.href, { definition, ...answers }, { once: true })).question) {
    const answer = await ask(response.question);
    if (!answer) return;
    answers = { ...answers, ...answer };
  }
  if (response.problems) return editor.show(response.problems);
  if (response.once) await showOnce(response.once);
  [loaded, isSaved] = [editor.draft(), true];
  if (response.next === location.pathname) location.reload();
  else location.assign(response.next);
}

// A draft holds back only part of a workflow.
function warnOfWhatAppliesAtOnce() {
  const marked = Object.entries(editor.schema.properties ?? {}).filter(([, schema]) => schema["x-at-once"]);
  if (editor.is_new || !marked.length) return;
  const note = el("p.fx-note.fx-warn", { role: "status", hidden: true });
  [...root.querySelectorAll("[data-save]")].at(-1)?.after(note);
  const update = () => {
    const draft = editor.draft();
    const changed = marked.filter(([key, schema]) => (draft[key] ?? schema.default) !== (loaded[key] ?? schema.default));
    note.hidden = !changed.length;
    note.textContent = `Also with Save as draft, this applies at once: ${changed.map(([key, schema]) => labelOf(key, schema)).join(", ")}.`;
  };
  panels[0].addEventListener("input", update); // not on leaving a field, when the buttons would move under the click
}

function buildForms() {
  const place = { schema: editor.schema, value: editor.definition, editor };
  if (!editor.schema.properties) return { Settings: control(place) };
  const [first = "Settings"] = Object.keys(editor.tabs);
  const rest = Object.keys(editor.schema.properties).filter((key) => !Object.values(editor.tabs).flat().includes(key));
  const keys = { ...editor.tabs, [first]: rest };
  return Object.fromEntries(Object.entries(keys).map(([title, own]) => [title, record(place, own)]));
}

const slug = field({ schema: { type: "string", description: editor.slug.help }, value: editor.slug.value, label: editor.slug.label, editor }, true);
slug.input.disabled = !editor.is_new;
const built = buildForms();
const forms = Object.values(built);
const panels = Object.entries(built).map(([title, form], index) =>
  el("section.fx-card", { "data-tab": title }, el("fieldset.fx-form", { disabled: !editor.may_write, "aria-label": title }, index === 0 && slug.element, form.element)),
);
const tabs = new Map();
for (const panel of [...panels, ...root.querySelectorAll("[data-tab]")]) {
  const tab = el("button", { role: "tab", id: newId(), onclick: () => open(panel) }, panel.dataset.tab);
  panel.setAttribute("role", "tabpanel");
  panel.setAttribute("aria-labelledby", tab.id);
  tabs.set(panel, tab);
}
root.prepend(el("div.fx-tabs", { role: "tablist" }, [...tabs.values()]), summary, ...panels);
open([...tabs.keys()].find((panel) => `#${encodeURIComponent(panel.dataset.tab)}` === (location.hash || root.dataset.opens)) ?? panels[0]);

root.addEventListener("change", editor.changed);
editor.changed();
let loaded = editor.draft();
warnOfWhatAppliesAtOnce();
const isEdited = () => JSON.stringify(loaded) !== JSON.stringify(editor.draft()) || (editor.is_new && !isSaved && slug.read() !== (editor.slug.value || undefined));
addEventListener("beforeunload", (event) => isEdited() && event.preventDefault());
for (const button of root.querySelectorAll("[data-save]")) {
  button.addEventListener("click", async () => {
    button.disabled = true;
    await save(JSON.parse(button.dataset.save)).finally(() => (button.disabled = false));
  });
}
