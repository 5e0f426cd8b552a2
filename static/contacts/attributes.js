// A contact's attributes as rows of name and value. The form still sends them as the JSON of its hidden field.

import { el } from "../fluxo/editor/dom.js";
import { field } from "../fluxo/editor/fields.js";
import { parse } from "../fluxo/editor/json.js";
import "../fluxo/editor/values.js";

const source = document.getElementById("id_attributes");
const error = el("p.fx-error", { role: "alert" });
const editor = { choices: {}, locate() {}, changed() {}, object: (_, message) => (error.textContent = message) };
const schema = { type: "object", "x-noun": "attribute", "x-keep-empty": true, additionalProperties: { "x-nested": true } };
const rows = field({ schema, value: parse(source.value), label: "Attributes", editor });

document.getElementById("editor").append(rows.element, error);
source.form.addEventListener("submit", (event) => {
  error.textContent = "";
  source.value = JSON.stringify(rows.read([]));
  if (error.textContent) event.preventDefault();
});
