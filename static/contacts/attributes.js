// A contact's attributes as rows of name and value. The form still sends them as the JSON of its hidden field.
// A number goes as it was typed, since the server reads 1.000 by the user's language.

import { el } from "../fluxo/editor/dom.js";
import { field, widgets } from "../fluxo/editor/fields.js";
import { isNumber, parse } from "../fluxo/editor/json.js";
import "../fluxo/editor/values.js";

const source = document.getElementById("id_attributes");
const typedNumbers = new Set(JSON.parse(source.form.elements.numbers.value || "[]"));
const values = parse(source.value);

// What was typed as a number before the server refused the form.
class Typed {
  constructor(text) {
    this.text = text;
  }
}

widgets.attribute = (place) => {
  const wasTyped = place.value instanceof Typed;
  const inner = widgets.value(wasTyped ? { ...place, value: 0 } : place);
  const shape = () => inner.element.querySelector("select");
  const box = () => inner.element.querySelector("input");
  let shown;
  if (wasTyped) box().value = place.value.text;
  if (isNumber(place.value)) shown = box().value = box().value.replace(".", source.dataset.decimal);
  const read = (path) => {
    if (shape().value !== "number" || !box().value.trim()) return inner.read(path);
    if (box().value === shown) return place.value;
    typedNumbers.add(path.at(-1));
    return box().value;
  };
  return { ...inner, read };
};

for (const name of typedNumbers) values[name] = new Typed(values[name]);
const error = el("p.fx-error", { role: "alert" });
const editor = { choices: {}, locate() {}, changed() {}, object: (_, message) => (error.textContent = message) };
const additionalProperties = { "x-widget": "attribute", "x-nested": true };
const schema = { type: "object", "x-noun": "attribute", "x-keep-empty": true, additionalProperties };
const rows = field({ schema, value: values, label: "Attributes", editor });

document.getElementById("editor").append(rows.element, error);
source.form.addEventListener("submit", (event) => {
  error.textContent = "";
  typedNumbers.clear();
  source.value = JSON.stringify(rows.read([]));
  source.form.elements.numbers.value = JSON.stringify([...typedNumbers]);
  if (error.textContent) event.preventDefault();
});
