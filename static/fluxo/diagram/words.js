// The icon and the few words that stand for a step. A step may be half typed, so any key can be missing.

import { asText } from "../editor/json.js";

const text = (value) => (Array.isArray(value) ? value.map(text).join(", ") : value?.constructor === Object ? "…" : asText(value));
const after = (words, value) => (value === undefined ? "" : `${words} ${text(value)}`);
const method = (given) => given.method ?? (["json", "form", "body", "multipart"].some((key) => key in given) ? "POST" : "GET");
const item = (given) => [given.collection, given.key].filter(Boolean).map(text).join(": ");

// By action: its icon, its family (which picks the colour), and what its settings say in short.
const ACTIONS = {
  http: ["language", "call", (given) => after(method(given), given.url)],
  email: ["mail", "call", (given) => after("to", given.to)],
  sql: ["database", "call", (given) => given.query],
  celery_task: ["outbox", "call", (given) => given.task],
  line_push: ["chat", "call", (given) => given.text],
  respond: ["reply", "call", (given) => after("status", given.status)],
  set: ["function", "data", (given) => Object.keys(given)],
  log: ["notes", "data", (given) => given.message],
  put_item: ["save", "data", item],
  get_item: ["search", "data", item],
  delete_item: ["delete", "data", item],
  list_items: ["list", "data", item],
  set_attributes: ["person_edit", "data", (given) => Object.keys(given.attributes ?? {})],
  add_to_audience: ["group_add", "data", (given) => given.audience],
  remove_from_audience: ["group_remove", "data", (given) => given.audience],
  wait: ["hourglass_top", "wait", (given) => after("for", given.for) || after("until", given.until)],
  wait_for: ["notifications", "wait", (given) => [given.trigger, after("at most", given.timeout)].filter(Boolean)],
  approval: ["how_to_reg", "wait", (given) => after("by", given.group)],
  workflow: ["account_tree", "child", (given) => given.workflow],
  fail: ["block", "stop", (given) => given.message],
};

export function lookOf(action, settings) {
  const [icon, family, say] = ACTIONS[action?.replace(/^fluxo\./, "")] ?? [action ? "extension" : "help", "other", () => ""];
  return { icon, family, detail: text(say(settings ?? {})) };
}

export function loopWords(step) {
  const parallel = Number(step.parallel) > 1 && `${step.parallel} at once`;
  return [
    step.for_each !== undefined && ["laps", `For each ${step.as ? `${step.as} ` : ""}of`, text(step.for_each), parallel],
    step.repeat && ["replay", "Repeat until", text(step.repeat.until), after("every", step.repeat.every)],
    step.for_each === undefined && step.steps && parallel && ["call_split", "Side by side", "", parallel],
  ].filter(Boolean);
}

export function notesOn(step) {
  const { retries } = step;
  return [
    step.on_error === "continue" && "continues on error",
    step.fail_if && "checks its result",
    retries !== undefined && (after("retries for", retries.for) || after("retries:", retries.count ?? retries)),
    step.with?.wait === false && "does not wait",
    step.sensitive && "sensitive",
  ].filter(Boolean);
}
