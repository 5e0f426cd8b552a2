// The fields that only triggers have, and the backtest before saving one.

import { dialog, el, select, whenTyped } from "./dom.js";
import { record, widgets } from "./fields.js";

// A choice between ways to fill in a record; each way shows some of its keys.
function byMode(place, modes, current, label) {
  const inner = record(place);
  const hidden = () => Object.values(modes).flatMap((each) => each.keys).filter((key) => !modes[mode.value].keys.includes(key));
  const show = () => Object.entries(inner.fields).forEach(([key, { element }]) => (element.hidden = hidden().includes(key)));
  const mode = select(label, Object.entries(modes).map(([name, each]) => [name, each.text]), current, show);
  show();
  const read = (path) => Object.fromEntries(Object.entries(inner.read(path) ?? {}).filter(([key]) => !hidden().includes(key)));
  return { inner, mode, read };
}

widgets.schedule = (place) => {
  const { editor, value } = place;
  const modes = {
    ...(editor.schema.required.includes("schedule") ? {} : { none: { text: "Only with Start now", keys: [] } }),
    cron: { text: "At set times (cron)", keys: ["cron"] },
    every: { text: "At an interval", keys: ["every", "from"] },
  };
  const { inner, mode, read } = byMode(place, modes, value?.every ? "every" : value ? "cron" : Object.keys(modes)[0], "Kind of schedule");
  const preview = el("div.fx-note.fx-schedule", { "aria-live": "polite", hidden: true });
  const isGiven = () => Boolean(read().cron || read().every);
  const ask = () => (isGiven() ? editor.post(`${editor.home}schedule/`) : {});
  const update = whenTyped(ask, ({ words, times = [], problems }) => {
    preview.hidden = !words && !problems;
    preview.classList.toggle("fx-bad", Boolean(problems));
    preview.replaceChildren(el("strong", {}, words ?? problems?.[0].message), el("ol", {}, times.map((time) => el("li", {}, time))));
  });
  const element = el("div.fx-form", {}, mode, inner.element, preview);
  element.addEventListener("input", update);
  editor.onChange(element, update);
  return { element, read: (path) => (mode.value === "none" ? undefined : read(path)) };
};

widgets.frequency = (place) => {
  const modes = {
    always: { text: "Always", keys: [] },
    once: { text: "Once per subject", keys: [] },
    limited: { text: "At most a number of times", keys: ["times", "per"] },
  };
  const isNamed = typeof (place.value ?? "") === "string";
  const current = isNamed ? (place.value ?? "always") : "limited";
  const { inner, mode, read } = byMode({ ...place, value: isNamed ? undefined : place.value }, modes, current, place.label);
  return { element: el("div.fx-form", {}, mode, inner.element), input: mode, read: (path) => (mode.value === "limited" ? read(path) : mode.value) };
};

widgets.batch = (place) => {
  const modes = {
    none: { text: "A run for each event", keys: [] },
    within: { text: "Collect events for a time", keys: ["size", "within"] },
    schedule: { text: "Collect events until set times", keys: ["size", "schedule"] },
  };
  const { inner, mode, read } = byMode(place, modes, place.value?.schedule ? "schedule" : place.value ? "within" : "none", place.label);
  return { element: el("div.fx-form", {}, mode, inner.element), input: mode, read: (path) => (mode.value === "none" ? undefined : read(path)) };
};

widgets.route = (place) => {
  const hasOwnParameter = place.value?.steps && place.value.parameter;
  const modes = {
    workflow: { text: "Start a workflow", keys: ["workflow", "parameter", "parameters"] },
    steps: { text: "Run actions directly", keys: ["steps", ...(hasOwnParameter ? ["parameter"] : []), ...(place.value?.steps && place.value.parameters ? ["parameters"] : [])] },
  };
  const { inner, mode, read } = byMode({ ...place, compact: false }, modes, place.value?.steps ? "steps" : "workflow", "What the route does");
  inner.fields.filter.element.after(el("div.fx-field", {}, mode));
  return { element: inner.element, read };
};

const DECISIVE = "condition subject frequency cooldown delay recheck expires_after cancel_on debounce batch throttle routes".split(" ");

export const decidesDifferently = (before, after) => DECISIVE.some((key) => JSON.stringify(before[key]) !== JSON.stringify(after[key]));

// Resolves to whether the user wants to save.
export function backtest(editor, url) {
  return new Promise((resolve) => {
    const result = el("div.fx-stack", { "aria-live": "polite" }, "Running the stored events through your change…");
    const save = el("button.fx-button.fx-primary", { onclick: () => box.close("save") }, "Save the change");
    const box = dialog("What would have differed", result, el("div.fx-row", {}, save, el("button.fx-button", { onclick: () => box.close() }, "Keep editing")));
    box.addEventListener("close", () => resolve(box.returnValue === "save"));
    editor.post(url).then(({ problems, summary, examples, not_judged }) => {
      if (problems) return editor.show(problems), box.close();
      const row = (cell, texts) => el("tr", {}, texts.map((text) => el(cell, {}, text)));
      const rows = examples.map(({ id, before, after }) => row("td", [id, before.verdict, after.verdict, after.reason]));
      const table = el("table.fx-table", {}, el("thead", {}, row("th", ["Event", "Now", "Would be", "Why"])), el("tbody", {}, rows));
      result.replaceChildren(el("p.fx-lead", {}, summary), rows.length ? table : "", ...not_judged.map((note) => el("p.fx-help", {}, `Not judged: ${note}`)));
    });
  });
}
