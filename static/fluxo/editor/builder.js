// Builds a condition from rows of field, operator and value, or as a split test.

import { dialog, el, newId, select, textInput } from "./dom.js";
import { entries } from "./fields.js";
import { looksNumeric } from "./json.js";

// In each pattern, F is the field and V the value.
const OPERATORS = {
  "is": "F == V",
  "is not": "F != V",
  "is at least": "F >= V",
  "is more than": "F > V",
  "is at most": "F <= V",
  "is less than": "F < V",
  "contains": "contains(F, V)",
  "does not contain": "not contains(F, V)",
  "starts with": "starts_with(F, V)",
  "ends with": "ends_with(F, V)",
  "is empty": "empty(F)",
  "is not empty": "not empty(F)",
  "is at least this many days ago": "days_since(F) >= V",
  "has its anniversary today": "is_anniversary(F)",
};
const REFERENCE = String.raw`\{[^{}]+\}`;
const LITERAL = String.raw`"(?:[^"\\]|\\["\\])*"|-?[\d.]+|true|false|${REFERENCE}`;

const quoted = (text) => `"${text.replace(/["\\]/g, "\\$&")}"`;
const standsAlone = (text) => looksNumeric(text) || new RegExp(`^(${LITERAL})$`).test(text) && !/^-?[\d.]+$/.test(text);
const literal = (text) => (standsAlone(text) ? text : quoted(text));
const reference = (text) => (text.startsWith("{") ? text : `{${text}}`);

function typed(source = "") {
  const inner = source.startsWith('"') ? source.slice(1, -1).replace(/\\(.)/g, "$1") : source;
  return literal(inner) === source ? inner : source;
}

// The rows that an expression is made of, or null if it is more than rows.
function rowsOf(source, joint) {
  const rows = source.trim().split(` ${joint} `).map((clause) => {
    for (const [operator, pattern] of Object.entries(OPERATORS)) {
      const shape = pattern.replace(/[()]/g, "\\$&").replace(/[FV]/g, (part) => `(${part === "F" ? REFERENCE : LITERAL})`);
      const found = clause.match(new RegExp(`^${shape}$`));
      if (found) return { field: found[1], operator, value: typed(found[2]) };
    }
    return null;
  });
  return rows.every(Boolean) ? rows : null;
}

function byRows(offered, source, update) {
  const joint = rowsOf(source, "and") || !rowsOf(source, "or") ? "and" : "or";
  const match = select("Match", [["and", "All of these must hold"], ["or", "Any of these must hold"]], joint);
  const make = (row = {}) => {
    const field = textInput("Field", row.field, { list: offered, placeholder: "Field" });
    const operator = select("Operator", Object.keys(OPERATORS).map((name) => [name, name]), row.operator);
    const value = textInput("Value", row.value, { placeholder: "Value" });
    const write = () => {
      value.hidden = !OPERATORS[operator.value].includes("V");
      const parts = { F: reference(field.value.trim()), V: literal(value.value) };
      return field.value.trim() && OPERATORS[operator.value].replace(/[FV]/g, (part) => parts[part]);
    };
    return { parts: [field, operator, value], write };
  };
  const { element, rows } = entries({ editor: { changed: update } }, rowsOf(source, joint) ?? [{}], make, { noun: "row" });
  const write = () => rows().map((row) => row.write()).filter(Boolean).join(` ${match.value} `);
  return { element: el("div.fx-form", {}, match, element), write };
}

function bySplit(offered, fields) {
  const inputs = {
    "Split by": textInput(undefined, fields.includes("{Contact}") ? "{Contact.id}" : "{Event.id}", { list: offered }),
    "Name of the test": textInput(undefined, "test-1"),
    "Share that passes, in percent": textInput(undefined, "50", { type: "number", min: 1, max: 99 }),
  };
  const [by, name, share] = Object.values(inputs);
  const labelled = Object.entries(inputs).map(([label, input]) => el("label.fx-field", {}, label, input));
  const help = "The same value always lands on the same side. For a further branch, use the same name and a higher share.";
  const write = () => `bucket(${reference(by.value.trim())}, ${quoted(name.value)}) < ${Number(share.value)}`;
  return { element: el("div.fx-form", {}, labelled, el("p.fx-help", {}, help)), write };
}

export function openBuilder(fields, source, use) {
  const offered = el("datalist", { id: newId() }, fields.map((value) => el("option", { value })));
  const result = el("pre.fx-code");
  const update = () => {
    for (const [name, way] of Object.entries(ways)) way.element.hidden = name !== mode.value;
    result.textContent = ways[mode.value].write();
  };
  const ways = { rows: byRows(offered.id, source, update), split: bySplit(offered.id, fields) };
  const mode = select("Build it", [["rows", "From rows"], ["split", "As a split test"]], source.startsWith("bucket(") ? "split" : "rows");
  const replaces = source && !rowsOf(source, "and") && !rowsOf(source, "or") && el("p.fx-note.fx-warn", {}, `This replaces: ${source}`);
  const accept = el("button.fx-button.fx-primary", { onclick: () => (use(result.textContent), box.close()) }, "Use this");
  const cancel = el("button.fx-button", { onclick: () => box.close() }, "Cancel");
  const box = dialog("Build a condition", mode, ways.rows.element, ways.split.element, offered, result, replaces, el("div.fx-row", {}, accept, cancel));
  box.addEventListener("input", (event) => (event.stopPropagation(), update()));
  update();
}
