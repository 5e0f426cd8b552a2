// Expressions and templates, checked as they are typed, with the fields on offer.

import { openBuilder } from "./builder.js";
import { button, el, whenTyped } from "./dom.js";
import { widgets } from "./fields.js";

const MOST_OFFERED = 16;

function isInStep(parent) {
  return Boolean(parent) && ("action" in parent.fields || isInStep(parent.outer));
}

function assisted(place, isTemplate) {
  const { editor, schema, label } = place;
  const rows = schema["x-long"] ? 4 : 1;
  const input = el("textarea.fx-input.fx-code", { "aria-label": label, rows, spellcheck: "false" }, place.value ?? "");
  const remarks = el("div.fx-remarks", { "aria-live": "polite" });
  const offers = el("div.fx-offers");
  const ask = () => editor.post(`${editor.home}assist/`, { source: input.value, is_template: isTemplate, in_step: isInStep(place.parent) });

  // The reference that the caret is in, as far as it is typed.
  const begun = () => input.value.slice(0, input.selectionStart).match(/\{[^{}=\s]*$/)?.[0] ?? "";
  const insert = (reference) => {
    input.setRangeText(reference, input.selectionStart - begun().length, input.selectionEnd, "end");
    input.focus();
    input.dispatchEvent(new Event("input", { bubbles: true }));
  };
  const check = whenTyped(ask, ({ remarks: found = [], fields = [] }) => {
    const notes = found.map((each) => el(`p.fx-note.fx-${each.is_warning ? "warn" : "bad"}`, {}, each.message));
    const fine = !isTemplate && input.value && !found.length && el("p.fx-help", {}, "✓ This expression is valid.");
    remarks.replaceChildren(...notes, fine || "");
    const wanted = begun().slice(1).toLowerCase();
    const fitting = fields.filter((each) => each.toLowerCase().includes(wanted)).slice(0, MOST_OFFERED);
    offers.replaceChildren(...fitting.map((each) => button(each, () => insert(each))));
  });
  input.addEventListener("input", check);
  // Offers stay until another field shows its own: hidden on blur, they would move a button from under the click.
  input.addEventListener("focus", () => {
    document.querySelector(".fx-offers.fx-current")?.classList.remove("fx-current");
    offers.classList.add("fx-current");
    check();
  });
  offers.addEventListener("mousedown", (event) => event.preventDefault()); // the caret stays where it is

  const build = async () =>
    openBuilder((await ask()).fields ?? [], input.value, (source) => {
      input.value = source;
      input.dispatchEvent(new Event("input", { bubbles: true }));
    });
  const tools = !isTemplate && el("div", {}, button("Build from rows or a split test", build));
  return { element: el("div.fx-assist", {}, input, tools, remarks, offers), input, read: () => input.value || undefined };
}

widgets.expression = (place) => assisted(place, false);
// Some fields that usually hold a template may hold any value.
widgets.template = (place) =>
  place.value === undefined || typeof place.value === "string" ? assisted(place, true) : widgets.structure(place);
