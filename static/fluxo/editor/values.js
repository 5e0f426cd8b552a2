// Values of any shape, such as a JSON body or a variable: a choice of shape, then fields for it.

import { el, select } from "./dom.js";
import { control, widgets } from "./fields.js";
import { isMap, isNumber } from "./json.js";

const SHAPES = { text: "Text", number: "Number", flag: "Yes or no", list: "List", map: "Fields", none: "Null" };

function shapeOf(value, allowsSecret) {
  if (allowsSecret && isMap(value) && Object.keys(value).join() === "credential") return "secret";
  if (value === null) return "none";
  if (isNumber(value)) return "number";
  if (typeof value === "boolean") return "flag";
  return Array.isArray(value) ? "list" : isMap(value) ? "map" : "text";
}

function anyValue(place, { templates, allowsSecret = false }) {
  const inside = { "x-widget": templates ? "structure" : "value", "x-nested": true };
  const schemas = {
    text: templates ? { "x-widget": "template" } : { type: "string", "x-long": place.schema["x-long"] },
    number: { type: "number" },
    flag: { enum: ["yes", "no"] },
    list: { type: "array", items: inside, "x-keep-empty": true },
    map: { type: "object", additionalProperties: inside, "x-keep-empty": true },
    secret: { "x-choices": "credentials", "x-types": ["secret"] },
  };
  const shapes = Object.entries(allowsSecret ? { ...SHAPES, secret: "Secret" } : SHAPES);
  const holder = el("div");
  const typed = new Map(); // by shape, for when the user comes back to it
  let inner;
  let shownAs;
  const show = (value) => {
    const shown = { flag: value === false ? "no" : "yes", secret: value?.credential }[shape.value] ?? value;
    inner = shape.value === "none" ? undefined : control({ ...place, schema: schemas[shape.value], value: shown });
    shownAs = shape.value;
    holder.replaceChildren(inner?.element ?? "");
  };
  const shape = select(`${place.label}: kind of value`, shapes, shapeOf(place.value, allowsSecret), () => {
    typed.set(shownAs, read());
    show(typed.get(shape.value));
  });
  show(place.value);
  const read = (path) => {
    const value = inner ? inner.read(path) : null;
    if (shownAs === "flag") return value === "yes";
    if (shownAs === "secret") return { credential: value ?? "" };
    return value === undefined && (place.schema["x-nested"] || place.value === "") ? "" : value;
  };
  return { element: el("div.fx-inline", {}, shape, holder), read };
}

widgets.value = (place) => anyValue(place, { templates: false });
widgets.structure = (place) => anyValue(place, { templates: true });
// Values by name, such as those of a `set` step. A workflow's output may also be one value.
widgets.values = (place) =>
  place.value === undefined || isMap(place.value)
    ? control({ ...place, schema: { type: "object", "x-noun": "value", additionalProperties: { "x-widget": "structure" } } })
    : widgets.structure(place);
widgets.variable = (place) => anyValue(place, { templates: false, allowsSecret: true });
widgets.variables = (place) =>
  control({ ...place, schema: { type: "object", "x-noun": "variable", additionalProperties: { "x-widget": "variable" } } });
