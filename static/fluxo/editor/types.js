// A type, which is a JSON Schema, in real fields. Keywords without a field of their own stay editable as values.

import { el, select } from "./dom.js";
import { field, record, widgets } from "./fields.js";
import { isMap } from "./json.js";

const SHAPES = { object: "Object", array: "List", string: "Text", number: "Number", integer: "Integer", boolean: "Yes or no", "": "Anything" };
const whole = (title) => ({ type: "integer", title });
const choices = (type) => ({ type: "array", title: "Only these values", items: { type } });
const numeric = { minimum: { type: "number" }, maximum: { type: "number" }, enum: choices("number") };
const RULES = {
  string: {
    pattern: { type: "string", description: "A regular expression." },
    format: { enum: ["date", "date-time", "time", "email", "uri", "uuid"] },
    minLength: whole("Shortest"),
    maxLength: whole("Longest"),
    enum: choices("string"),
  },
  number: numeric,
  integer: numeric,
  array: { minItems: whole("Fewest items"), maxItems: whole("Most items") },
  object: { additionalProperties: { type: "boolean", default: true, title: "Allow fields that are not listed" } },
};
const PROPERTIES = { type: "object", "x-noun": "field", additionalProperties: { "x-widget": "type", "x-property": true } };
const OTHER = { type: "object", description: "Any other keyword of JSON Schema.", additionalProperties: { "x-widget": "value" } };

// Carries `required` from a property's row up to its object; JSON.stringify leaves symbols out.
const REQUIRED = Symbol("required");

function fitsField(schema, value) {
  if (schema.type === "boolean") return typeof value === "boolean";
  return schema.items ? value.every((each) => (typeof each === "string") === (schema.items.type === "string") && each !== null && each !== "") : true;
}

function body(place, shape, given) {
  const rest = { ...given };
  const take = (key) => [rest[key], delete rest[key]][0];
  const part = (label, schema, value) => field({ ...place, schema, value, label });
  const rules = Object.entries({ description: { type: "string" }, ...RULES[shape] }).filter(([key, schema]) => !(key in rest) || fitsField(schema, rest[key]));
  const values = Object.fromEntries(rules.filter(([key]) => key in rest).map(([key]) => [key, take(key)]));
  const ruled = record({ ...place, schema: { properties: Object.fromEntries(rules) }, value: values, compact: false });
  let nested;
  let unlisted = [];
  if (shape === "array" && isMap(rest.items ?? {})) nested = ["items", part("Each item", { "x-widget": "type" }, take("items"))];
  if (shape === "object" && Object.values(rest.properties ?? {}).every(isMap)) {
    const [properties, required] = [take("properties") ?? {}, take("required") ?? []];
    unlisted = required.filter((name) => !(name in properties));
    const rows = Object.entries(properties).map(([name, own]) => [name, { ...own, [REQUIRED]: required.includes(name) }]);
    nested = ["properties", part("Fields", PROPERTIES, Object.fromEntries(rows))];
  }
  const other = part("Other keywords", OTHER, rest);
  const set = [...Object.keys(values), ...Object.keys(rest)];
  const more = el("details", {}, el("summary", {}, set.length ? `Rules: ${set.join(", ")}` : "Rules"), el("div.fx-form", {}, ruled.element, other.element));
  const read = (path) => {
    const inner = nested?.[1].read(path && [...path, nested[0]]);
    const required = [...Object.keys(nested?.[0] === "properties" && inner || {}).filter((name) => inner[name][REQUIRED]), ...unlisted];
    return { ...(required.length && { required }), ...(inner && Object.keys(inner).length && { [nested[0]]: inner }), ...ruled.read(path), ...other.read(path) };
  };
  return { element: el("div.fx-group", {}, nested?.[1].element, more), read };
}

widgets.type = (place) => {
  const isRoot = !place.parent;
  const given = { ...(place.value ?? { type: "string" }) };
  if (isRoot && !Object.keys(given).length && place.editor.is_new) given.type = "object";
  const named = place.editor.choices.types.map(({ value }) => value).filter((name) => !["Text", "Number", "Integer", "Boolean", "Any"].includes(name));
  const key = named.includes(given.$ref) && !given.type ? "$ref" : "type";
  const current = key === "$ref" ? `=${given.$ref}` : typeof given.type === "string" && given.type in SHAPES ? given.type : "";
  if (current) delete given[key];

  const holder = el("div");
  const typed = new Map(); // by type, for when the user comes back to it
  let shownAs = current;
  let inner;
  const show = (value) => holder.replaceChildren((inner = body({ ...place, parent: { fields: {} } }, shape.value, value)).element);
  const shape = select("Type", [...Object.entries(SHAPES), ...named.map((name) => [`=${name}`, name])], current, () => {
    typed.set(shownAs, inner.read());
    shownAs = shape.value;
    show(typed.get(shownAs) ?? {});
  });
  const required = place.schema["x-property"] && el("input", { type: "checkbox", checked: given[REQUIRED] });
  show(given);
  const read = (path) => {
    const head = shape.value.startsWith("=") ? { $ref: shape.value.slice(1) } : shape.value ? { type: shape.value } : {};
    return { ...head, ...inner.read(path), [REQUIRED]: required?.checked };
  };
  const top = el("div.fx-row.fx-tight", {}, shape, required && el("label.fx-row.fx-tight", {}, required, "Required"));
  return { element: el("div.fx-group", {}, top, holder), read };
};
