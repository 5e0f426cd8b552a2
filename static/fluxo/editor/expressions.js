// Expressions and templates, checked as they are typed, with the fields on offer.

import { openBuilder } from "./builder.js";
import { button, el, whenTyped } from "./dom.js";
import { control, widgets } from "./fields.js";
import { asText, numberFrom } from "./json.js";

const MOST_OFFERED = 16;

// In the second argument of `map` and its like, {Each} has the fields of the first argument's elements.
function elementFields(before, fields) {
  const open = [];
  for (const found of before.matchAll(/"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|(\w*)\(|\)/g)) {
    if (found[0] === ")") open.pop();
    else if (found[1] !== undefined) open.push(found);
  }
  const call = open.findLast((found) => /^(map|filter|sort|group_by)$/i.test(found[1]) && before.includes(",", found.index));
  if (!call) return fields;
  const list = before.slice(call.index + call[0].length).match(/^\s*(?:(?:filter|sort|reverse|slice|unique)\(\s*)*(\{[^{}]+)\}/)?.[1];
  const start = `${list}[0]`.toLowerCase();
  const own = fields.filter((each) => each.toLowerCase().startsWith(start)).map((each) => `{Each${each.slice(start.length)}`);
  return [...new Set(["{Each}", ...own]), ...fields.filter((each) => !/^\{Each\b/.test(each))];
}

function assisted(place, isTemplate) {
  const { editor, schema, label } = place;
  const rows = schema["x-long"] ? 4 : 1;
  const input = el("textarea.fx-input.fx-code", { "aria-label": label, rows, spellcheck: "false" }, place.value ?? "");
  const remarks = el("div.fx-remarks", { "aria-live": "polite" });
  const offers = el("div.fx-offers");
  let here = [];
  const read = (path) => ((here = path ?? here), input.value || undefined);
  const ask = () => {
    const definition = editor.draft([]); // which tells this field its path, as rows may have moved
    return editor.post(`${editor.home}assist/`, { definition, source: input.value, is_template: isTemplate, path: here });
  };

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
    const readable = elementFields(input.value.slice(0, input.selectionStart), fields);
    const fitting = readable.filter((each) => each.toLowerCase().includes(wanted)).slice(0, MOST_OFFERED);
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
  return { element: el("div.fx-assist", {}, input, tools, remarks, offers), input, read };
}

widgets.expression = (place) => assisted(place, false);
// Some fields that usually hold a template may hold any value.
widgets.template = (place) =>
  place.value === undefined || typeof place.value === "string" ? assisted(place, true) : widgets.structure(place);

// A number, a duration or a yes or no, which a template may stand in for.
widgets.or_template = (place) => {
  const { schema, value } = place;
  if (schema.type === "boolean" && typeof value !== "string") return control({ ...place, schema: { ...schema, "x-widget": undefined } });
  const inner = assisted({ ...place, value: asText(value) }, true);
  inner.input.placeholder = asText(schema.examples?.[0]);
  const read = (path) => {
    const typed = inner.read(path);
    return typed && schema.type === "integer" ? numberFrom(typed) : typed;
  };
  return { ...inner, read };
};
