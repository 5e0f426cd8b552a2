// The form of one step: an action with its settings, or a block. Either can loop and handle its failure.

import { face } from "../diagram/draw.js";
import { lookOf } from "../diagram/words.js";
import { el } from "./dom.js";
import { record } from "./fields.js";
import { trial } from "./trial.js";

const BLOCK = "(block)"; // offered among the actions, and never saved
const BLOCK_CHOICE = { value: BLOCK, label: "Run a block of steps" };
const FAMILIES = ["call", "other", "data", "wait", "child", "stop"];
const GROUPS = {
  "Loop or parallel": ["for_each", "as", "parallel"],
  Repeat: ["repeat"],
  Failure: ["retries", "on_error", "fail_if"],
  Secrecy: ["sensitive"],
};

// All actions as tiles, for a step that has none yet.
function palette(editor, pick) {
  const choices = [...editor.choices.actions, BLOCK_CHOICE].map((each) => ({ ...each, ...lookOf(each.value), ...(each === BLOCK_CHOICE && { icon: "stacks" }) }));
  choices.sort((one, other) => FAMILIES.indexOf(one.family) - FAMILIES.indexOf(other.family));
  const tile = (each) => el("button", { type: "button", onclick: () => pick(each.value) }, face({ ...each, title: each.label }));
  return el("div.fx-palette", {}, choices.map(tile));
}

// A block's steps are not in its form: the diagram holds them. `nameFor(action)` suggests a name.
export function stepForm(place, value, nameFor) {
  const { editor, schema } = place;
  const { steps: _, ...own } = schema.properties;
  const properties = {
    ...own,
    action: { ...own.action, "x-also": [BLOCK_CHOICE] },
    with: { ...own.with, title: "Settings" },
    repeat: { ...own.repeat, title: "Do it again and again" },
  };
  const given = value.steps ? { ...value, action: BLOCK } : value;
  const inner = record({ ...place, schema: { ...schema, properties, required: ["name", "action"] }, value: given, compact: false });
  const { fields } = inner;
  const isBlock = () => fields.action.read() === BLOCK;
  const of = (...keys) => keys.map((key) => fields[key].element);

  const pick = (action) => {
    fields.action.input.value = action;
    fields.name.input.value ||= nameFor(action.replace(/^.*\.|\W/g, ""));
    fields.action.input.dispatchEvent(new Event("change", { bubbles: true }));
    fields.name.input.focus();
    fields.name.input.select();
  };
  let here;
  const tiles = value.action || value.steps ? el("div") : palette(editor, pick);
  const trying = trial(editor, () => (editor.draft([]), here));
  const error = el("p.fx-error", { role: "alert" });
  const groups = Object.entries(GROUPS).map(([title, keys]) =>
    el("details", { open: keys.some((key) => key in value) }, el("summary", {}, title), el("div.fx-form", {}, of(...keys))),
  );
  inner.element.prepend(error, el("div.fx-fields", {}, of("name", "action")), tiles, ...of("with", "when"), el("div.fx-options", {}, groups));
  inner.element.append(trying.element);
  inner.element.classList.add("fx-step");

  editor.onChange(inner.element, () => {
    tiles.hidden = Boolean(fields.action.read());
    fields.retries.element.hidden = isBlock();
    trying.element.hidden = isBlock() || !fields.action.read();
  });

  const read = (path) => {
    here = path ?? here;
    editor.locate(path, error);
    const found = {};
    const left = isBlock() ? ["action", "with", "retries"] : [];
    for (const [key, each] of Object.entries(fields).filter(([key]) => !left.includes(key))) {
      const typed = each.read(path && [...path, key]);
      if (typed !== undefined) found[key] = typed;
    }
    return found;
  };
  return { element: inner.element, read, isBlock, name: fields.name.input, trial: trying };
}
