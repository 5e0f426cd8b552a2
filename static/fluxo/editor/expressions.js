// Expressions and templates, checked as they are typed, with what they give for the sample.

import { icon } from "../diagram/draw.js";
import { openBuilder } from "./builder.js";
import { button, el, whenTyped } from "./dom.js";
import { control, widgets } from "./fields.js";
import { asText, numberFrom } from "./json.js";
import { offerList } from "./offers.js";
import { sample } from "./samples.js";

const resultOf = ({ text, tone }) =>
  el(`p.fx-note.fx-result.fx-${tone}`, { title: "What this gives with the sample" }, icon("subdirectory_arrow_right"), el(tone === "plain" ? "code" : "span", {}, text));

function assisted(place, isTemplate) {
  const { editor, schema, label } = place;
  const rows = schema["x-long"] ? 4 : 1;
  const input = el("textarea.fx-input.fx-code", { "aria-label": label, rows, spellcheck: "false", placeholder: asText(schema.default) }, place.value ?? "");
  const remarks = el("div.fx-remarks", { "aria-live": "polite" });
  const offers = offerList(input, isTemplate);
  const suggestions = el("div.fx-suggestions", {}, offers.element);
  let here = [];
  const read = (path) => ((here = path ?? here), input.value || undefined);
  const ask = () => {
    const definition = editor.draft([]); // which tells this field its path, as rows may have moved
    return editor.post(`${editor.home}assist/`, { definition, source: input.value, is_template: isTemplate, path: here, ...sample.asked() });
  };

  const check = whenTyped(ask, (response) => {
    const { remarks: found = [], result } = response;
    const notes = found.map((each) => el(`p.fx-note.fx-${each.is_warning ? "warn" : "bad"}`, {}, each.message));
    const fine = !isTemplate && input.value && !found.length && el("p.fx-help", {}, "✓ This expression is valid.");
    remarks.replaceChildren(...notes, (result && resultOf(result)) || fine || "");
    sample.heard(response);
    offers.show(response);
  });
  input.addEventListener("input", check);
  // Offers stay until another field shows its own: hidden on blur, they would move a button from under the click.
  input.addEventListener("focus", () => {
    document.querySelector(".fx-suggestions.fx-current")?.classList.remove("fx-current");
    suggestions.classList.add("fx-current");
    if (suggestions.children.length === 1) suggestions.append(sample.picker(check));
    check();
  });

  const build = async () =>
    openBuilder((await ask()).fields ?? [], input.value, (source) => {
      input.value = source;
      input.dispatchEvent(new Event("input", { bubbles: true }));
    });
  const tools = !isTemplate && el("div", {}, button("Build from rows or a split test", build));
  return { element: el("div.fx-assist", {}, input, tools, remarks, suggestions), input, read };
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
