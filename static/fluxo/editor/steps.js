// A step: an action with its settings, or a block of further steps. Either can loop and handle its failure.

import { button, el } from "./dom.js";
import { record, widgets } from "./fields.js";

const BLOCK = "(block)"; // offered among the actions, and never saved
const GROUPS = {
  "Loop or parallel": ["for_each", "as", "parallel"],
  Repeat: ["repeat"],
  Failure: ["retries", "on_error", "fail_if"],
  Secrecy: ["sensitive"],
};

// What the step does, in the line that stays when it is folded.
function headline(read) {
  const [action, forEach] = [read("action"), read("for_each")];
  const notes = [
    action === BLOCK ? "block" : action,
    forEach !== undefined && (typeof forEach === "string" ? `for each of ${forEach}` : "for each"),
    read("repeat") && "repeats",
    read("when") && "has a condition",
    read("on_error") === "continue" && "continues on error",
    read("sensitive") && "sensitive",
  ];
  return [el("strong", {}, read("name") ?? "New step"), ...notes.filter(Boolean).map((note) => el("span.fx-badge", {}, note))];
}

// Buttons that move the step, with all that was typed in it, into the block above it or out of its own.
function nesting(step, editor) {
  const entry = () => step.closest(".fx-entry");
  const blockAbove = () => entry().previousElementSibling?.querySelector(".fx-step")?.querySelector(":scope > .fx-form > .fx-block:not([hidden]) .fx-entries");
  const blockAround = () => entry().parentElement.closest(".fx-step")?.closest(".fx-entry");
  const move = (act) => () => {
    act();
    editor.changed();
    step.firstElementChild.focus();
  };
  const inwards = button("Move into the block above", move(() => blockAbove().append(entry())));
  const outwards = button("Move out of the block", move(() => blockAround().after(entry())));
  const row = el("div.fx-row.fx-tight", {}, inwards, outwards);
  editor.onChange(row, () => {
    [inwards.hidden, outwards.hidden] = [!blockAbove(), !blockAround()];
    row.hidden = inwards.hidden && outwards.hidden;
  });
  return row;
}

widgets.step = (place) => {
  const { editor, schema, value = {} } = place;
  const { action, steps } = schema.properties;
  const properties = {
    ...schema.properties,
    action: { ...action, "x-also": [{ value: BLOCK, label: "Run a block of steps" }] },
    with: { ...schema.properties.with, title: "Settings" },
    repeat: { ...schema.properties.repeat, title: "Do it again and again" },
    steps: { ...steps, items: schema, title: "Steps of the block", description: undefined, "x-noun": "step to the block" },
  };
  const given = value.steps ? { ...value, action: BLOCK } : value;
  const inner = record({ ...place, schema: { ...schema, properties, required: ["name", "action"] }, value: given, compact: false });
  const { fields } = inner;
  const isBlock = () => fields.action.read() === BLOCK;
  const of = (...keys) => keys.map((key) => fields[key].element);

  fields.steps.element.classList.add("fx-block");
  const groups = Object.entries(GROUPS).map(([title, keys]) =>
    el("details", { open: keys.some((key) => key in value) }, el("summary", {}, title), el("div.fx-form", {}, of(...keys))),
  );
  const summary = el("summary.fx-headline");
  const element = el("details.fx-step", { open: true }, summary, inner.element);
  inner.element.prepend(el("div.fx-fields", {}, of("name", "action")), ...of("with", "when"), el("div.fx-options", {}, groups));
  inner.element.append(fields.steps.element, nesting(element, editor));

  const show = () => {
    fields.steps.element.hidden = !isBlock();
    fields.retries.element.hidden = isBlock();
    // Unchanged text stays, or a click on it that ends the typing in a field would be lost.
    const line = el("span", {}, headline((key) => fields[key].read()));
    if (line.textContent !== summary.textContent) summary.replaceChildren(...line.childNodes);
  };
  editor.onChange(element, show);
  element.addEventListener("input", show);
  show();

  const read = (path) => {
    const found = {};
    const left = isBlock() ? ["action", "with", "retries"] : ["steps"];
    for (const [key, own] of Object.entries(fields).filter(([key]) => !left.includes(key))) {
      const typed = own.read(path && [...path, key]);
      if (typed !== undefined) found[key] = typed;
    }
    if (isBlock() && !found.steps) editor.object(path && [...path, "steps"], "A block needs at least one step.");
    return found;
  };
  return { element, read };
};
