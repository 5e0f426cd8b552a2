// Turns a JSON Schema into fields.
//
// A widget takes a place, {schema, value, label, editor, parent}, and returns {element, read(path)}.
// `read` gives undefined when nothing is filled in, and tells the editor which element shows which path.

import { button, el, fill, newId, select, textInput } from "./dom.js";
import { asText, isMap, numberFrom } from "./json.js";

export const widgets = {};
const ALWAYS_SHOWN = 3;
const DEPENDENT_CHOICES = ["parameters", "audiences", "campaigns"]; // they follow from other fields

export function control(place) {
  const { schema } = place;
  if (schema["x-settings_of"]) return settingsOf(place);
  if (schema["x-widget"] in widgets) return widgets[schema["x-widget"]](place);
  if (schema.enum || schema["x-choices"] in place.editor.choices || schema["x-choices"] === "parameters") return choice(place);
  if (schema.properties) return record(place);
  return (byType[schema.type] ?? widgets.value)(place);
}

const worded = (key) => key[0].toUpperCase() + key.slice(1).replaceAll("_", " ").replace(/\b(url|html|id)\b/g, (word) => word.toUpperCase());
export const labelOf = (key, schema) => schema.title ?? ({ url: "URL", html: "HTML" }[key] || worded(key));

// A control with its label, its help and room for an error.
export function field(place, required = false) {
  const inner = control(place);
  const { description } = place.schema;
  const help = description && el("p.fx-help", { id: newId() }, description);
  const error = el("p.fx-error", { role: "alert" });
  const title = required ? ".fx-required" : "";
  let element;
  if (inner.input) {
    inner.input.id ||= newId();
    inner.input.removeAttribute("aria-label");
    if (help) inner.input.setAttribute("aria-describedby", help.id);
    const label = el(`label${title}`, { for: inner.input.id }, place.label);
    const isCheck = inner.input.type === "checkbox";
    element = el(isCheck ? "div.fx-field.fx-check" : "div.fx-field", {}, isCheck ? [inner.element, label] : [label, inner.element], help, error);
  } else {
    element = el("fieldset.fx-group", { hidden: inner.isBlank }, el(`legend${title}`, {}, place.label), help, error, inner.element);
  }
  return { ...inner, element, read: (path) => (place.editor.locate(path, error, inner.input), inner.read(path)) };
}

export const single = (input, read) => ({ element: input, input, read });

function text({ schema, value, label }) {
  const placeholder = asText(schema.default ?? (schema.examples && `Such as ${asText(schema.examples[0])}`));
  const input = schema["x-long"] || asText(value).includes("\n")
    ? el("textarea.fx-input", { "aria-label": label, placeholder, rows: 3 }, asText(value))
    : textInput(label, asText(value), { placeholder });
  return single(input, () => input.value || undefined);
}

function number(place) {
  const { input } = text(place);
  input.inputMode = "decimal";
  return single(input, () => (input.value.trim() ? numberFrom(input.value) : undefined));
}

function checkbox({ schema, value, label }) {
  const input = el("input", { type: "checkbox", "aria-label": label, checked: Boolean(value ?? schema.default) });
  return single(input, () => (value === undefined && input.checked === Boolean(schema.default) ? undefined : input.checked));
}

widgets.secret = ({ label, editor }) => {
  const placeholder = editor.is_new ? "" : "Leave empty to keep what is stored";
  const input = textInput(label, "", { type: "password", autocomplete: "new-password", placeholder });
  // A key file has line breaks, which a password field would drop.
  let pasted;
  input.addEventListener("paste", (event) => (pasted = event.clipboardData.getData("text")));
  const squeezed = (secret) => secret?.replace(/\s/g, "");
  return single(input, () => (pasted?.trim().includes("\n") && squeezed(pasted) === squeezed(input.value) ? pasted : input.value || undefined));
};

export function optionsFor({ schema, editor, parent }) {
  const name = schema["x-choices"];
  if (schema.enum) return schema.enum.map((value) => ({ value }));
  if (name !== "parameters") {
    const channel = parent?.peek("channel");
    const fits = (each) => (schema["x-types"]?.includes(each.type) ?? true) && (!channel || (each.channel ?? channel) === channel);
    return [...new Map(editor.choices[name].filter(fits).map((each) => [each.value, each])).values()];
  }
  const workflow = editor.choices.workflows?.find((each) => each.value === parent.peek("workflow"));
  return (workflow?.parameters ?? Object.keys(editor.draft().parameters ?? {})).map((value) => ({ value }));
}

function choice(place) {
  const { schema, label, editor } = place;
  const input = select(label, [], "");
  const show = (value) => {
    const options = [...optionsFor(place), ...(schema["x-also"] ?? [])].map((each) => [each.value, each.label ?? each.value]);
    const none = schema.default ? `Default (${schema.default})` : options.length ? "" : "There is none that fits yet";
    const stranger = value && !options.some(([own]) => own === value) ? [[value, value]] : [];
    fill(input, [["", none], ...stranger, ...options], value);
  };
  fill(input, [[place.value ?? "", place.value ?? ""]], place.value);
  if (DEPENDENT_CHOICES.includes(schema["x-choices"])) editor.onChange(input, () => show(input.value));
  else show(place.value ?? "");
  return single(input, () => input.value || undefined);
}

export function record(place, keys = Object.keys(place.schema.properties)) {
  const { schema, editor } = place;
  const shorthand = schema["x-shorthand"] ?? schema.required?.[0];
  const value = isMap(place.value) ? place.value : place.value === undefined ? {} : { [shorthand]: place.value };
  const fields = {};
  const parent = { peek: (key) => (fields[key] ? fields[key].read() : value[key]), fields, outer: place.parent };
  const [shown, tucked] = [[], []];
  for (const [index, key] of keys.entries()) {
    const own = schema.properties[key];
    const required = schema.required?.includes(key);
    fields[key] = field({ schema: own, value: value[key], label: labelOf(key, own), editor, parent }, required);
    const isRare = place.compact && index >= ALWAYS_SHOWN && !required && value[key] === undefined;
    (isRare ? tucked : shown).push(fields[key].element);
  }
  const more = tucked.length > 1 ? el("details", {}, el("summary", {}, "More options"), el("div.fx-form", {}, tucked)) : tucked;
  const read = (path) => {
    const found = Object.entries(fields)
      .map(([key, own]) => [key, own.read(path && [...path, key])])
      .filter(([, own]) => own !== undefined);
    // An empty map can mean something, such as a start form with all its defaults.
    return found.length || (isMap(place.value) && !Object.keys(place.value).length) ? Object.fromEntries(found) : undefined;
  };
  return { element: el("div.fx-form", {}, shown, more), read, fields, isBlank: !keys.length };
}

// The fields follow from a sibling, as a step's do from its action. What was typed for each choice is kept.
function settingsOf(place) {
  const key = place.schema["x-settings_of"];
  const element = el("div.fx-group");
  const typed = new Map();
  let chosen;
  let inner;
  const show = () => {
    const now = place.parent.peek(key);
    if (inner && now === chosen) return;
    const schema = place.editor.settings_of[key][now] ?? { properties: {} };
    if (inner) typed.set(chosen, inner.read());
    const own = { ...place, schema, value: inner ? typed.get(now) : place.value, compact: true };
    const takesAnyName = schema.additionalProperties && !Object.keys(schema.properties ?? {}).length;
    inner = takesAnyName ? widgets.values(own) : record(own);
    chosen = now;
    element.replaceChildren(inner.element);
    element.closest("fieldset")?.toggleAttribute("hidden", Boolean(inner.isBlank));
  };
  show();
  place.editor.onChange(element, show);
  return { element, read: (path) => inner.read(path), isBlank: inner.isBlank };
}

const rows = new WeakMap();

// Rows that can be added, removed and, if `ordered`, moved. `make(value)` gives {parts, boxed, read(path, index)}.
export function entries({ editor, label }, values, make, { ordered = false, noun = "" } = {}) {
  const list = el("div.fx-entries");
  const change = (act) => (event) => {
    const target = event.currentTarget;
    act();
    (target.isConnected ? target : adder).focus();
    editor.changed();
  };
  const add = (value) => {
    const row = make(value);
    const moves = [
      button("↑", change(() => element.previousElementSibling?.before(element)), "Move up"),
      button("↓", change(() => element.nextElementSibling?.after(element)), "Move down"),
    ];
    const remove = button("Remove", change(() => element.remove()));
    row.error = el("p.fx-error", { role: "alert" });
    const element = el(row.boxed ? "div.fx-entry.fx-boxed" : "div.fx-entry", {}, row.parts, el("div.fx-controls", {}, ordered && moves, remove), row.error);
    rows.set(element, row);
    list.append(element);
    return element;
  };
  const adder = button(`Add ${noun}`.trim(), () => {
    add().querySelector("input, select, textarea")?.focus();
    editor.changed();
  }, noun ? undefined : `Add to ${label}`);
  values.forEach((value) => add(value));
  return { element: el("div.fx-group", {}, list, el("div", {}, adder)), rows: () => [...list.children].map((each) => rows.get(each)) };
}

const isBoxed = (schema) => Boolean(schema.properties);
const nounOf = (place, schema) => (isBoxed(schema) ? ({ "Per environment": "environment" }[place.label] ?? place.label.toLowerCase().replace(/s$/, "")) : "");

export function list(place) {
  const { schema, editor } = place;
  const items = schema.items ?? {};
  if (items.enum) return several(place);
  const values = place.value === undefined ? [] : [place.value].flat();
  const make = (value) => {
    const inner = control({ ...place, schema: items, value, compact: true });
    return { parts: el("div.fx-body", {}, inner.element), boxed: isBoxed(items), inner };
  };
  const { element, rows } = entries(place, values, make, { ordered: true, noun: schema["x-noun"] ?? nounOf(place, items) });
  const read = (path) => {
    const found = [];
    for (const { inner, error, boxed } of rows()) {
      const own = path && [...path, found.length];
      editor.locate(own, error, inner.input);
      const value = inner.read(own);
      if (value !== undefined || boxed) found.push(value === undefined ? {} : value);
    }
    return found.length || schema["x-keep-empty"] ? found : undefined;
  };
  return { element, read };
}

function several({ schema, value }) {
  const chosen = [value ?? schema.default ?? []].flat();
  const boxes = schema.items.enum.map((own) => el("input", { type: "checkbox", value: own, checked: chosen.includes(own) }));
  const read = () => {
    const found = boxes.filter((box) => box.checked).map((box) => box.value);
    const isSame = found.length === chosen.length && found.every((own) => chosen.includes(own));
    return isSame ? value : found;
  };
  return { element: el("div.fx-row.fx-links", {}, boxes.map((box) => el("label.fx-row", {}, box, box.value))), read };
}

export function map(place) {
  const { schema, editor } = place;
  const own = schema.additionalProperties ?? {};
  const make = ([name, value] = []) => {
    const key = control({ ...place, schema: { type: "string", "x-choices": schema["x-keys"] }, value: name, label: "Name" });
    const inner = control({ ...place, schema: own, value, label: "Value", compact: true });
    key.input.placeholder = "Name";
    const boxed = isBoxed(own) || inner.boxed;
    return { parts: [el("div.fx-key", {}, key.element), el("div.fx-body", {}, inner.element)], boxed, key, inner };
  };
  const { element, rows } = entries(place, Object.entries(place.value ?? {}), make, { noun: schema["x-noun"] ?? nounOf(place, own) });
  const read = (path) => {
    const found = new Map();
    for (const { key, inner, error, boxed } of rows()) {
      const name = key.read() ?? "";
      const here = path && [...path, name];
      editor.locate(here, error, key.input);
      const value = inner.read(here);
      if (found.has(name)) editor.object(here, "Another entry has this name.");
      if (name || value) found.set(name, value === undefined ? (boxed ? {} : "") : value);
    }
    return found.size || schema["x-keep-empty"] ? Object.fromEntries(found) : undefined;
  };
  return { element, read };
}

const byType = { string: text, integer: number, number, boolean: checkbox, array: list, object: map };
