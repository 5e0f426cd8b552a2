// What can be typed at the caret of a template or an expression: references with their values, and functions.

import { el } from "./dom.js";

const MOST_OFFERED = 60;

// In the second argument of `map` and its like, {Each} has the fields of the first argument's elements.
function withElementFields(before, offers) {
  const open = [];
  for (const found of before.matchAll(/"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|(\w*)\(|\)/g)) {
    if (found[0] === ")") open.pop();
    else if (found[1] !== undefined) open.push(found);
  }
  const call = open.findLast((found) => /^(map|filter|sort|group_by)$/i.test(found[1]) && before.includes(",", found.index));
  if (!call) return offers;
  const list = before.slice(call.index + call[0].length).match(/^\s*(?:(?:filter|sort|reverse|slice|unique)\(\s*)*(\{[^{}]+)\}/)?.[1];
  const start = `${list}[0]`.toLowerCase();
  const own = offers.filter(({ text }) => text.toLowerCase().startsWith(start)).map((each) => ({ ...each, text: `{Each${each.text.slice(start.length)}` }));
  return [...(own.length ? own : [{ text: "{Each}" }]), ...offers.filter(({ text }) => !/^\{Each\b/.test(text))];
}

// Whether the text ends inside `{= …`.
function isComputing(before) {
  const open = [];
  for (const [brace] of before.matchAll(/\{=|[{}]/g)) brace === "}" ? open.pop() : open.push(brace);
  return open[0] === "{=";
}

// Returns the offers for the text before the caret. Each replaces the last `typed` characters with `insert`.
function offersFor(before, isTemplate, { fields = [], values = {}, functions = [] }) {
  const begun = before.match(/\{[^{}=\s]*$/)?.[0] ?? "";
  const isExpression = !isTemplate || isComputing(before);
  const word = !begun && isExpression ? (before.match(/(?<![\w"'.])[a-z_]\w*$/i)?.[0] ?? "") : "";
  const references = withElementFields(before, fields.map((text) => ({ text, value: values[text] })))
    .filter(({ text }) => !word && text.toLowerCase().includes(begun.slice(1).toLowerCase()))
    .map((each) => ({ ...each, typed: begun.length, insert: each.text }));
  const calls = functions
    .filter((usage) => !begun && usage.startsWith(word.toLowerCase()))
    .map((text) => ({ text, value: "function", typed: word.length, name: text.slice(0, text.indexOf("(") + 1) }))
    .map((each) => ({ ...each, insert: isExpression ? each.name : `{= ${each.name}`, close: isExpression ? ")" : ")}" }));
  return [...references.slice(0, MOST_OFFERED), ...calls];
}

export function offerList(input, isTemplate) {
  const element = el("div.fx-offers");
  let known = {};
  const take = ({ typed, insert, close = "" }) => {
    input.setRangeText(insert, input.selectionStart - typed, input.selectionEnd, "end");
    input.setRangeText(close, input.selectionEnd, input.selectionEnd, "start");
    input.focus();
    input.dispatchEvent(new Event("input", { bubbles: true }));
  };
  const row = (offer, index) =>
    el("button", { type: "button", tabindex: index ? -1 : 0, title: offer.value, onclick: () => take(offer) }, el("code", {}, offer.text), el("span", { "aria-hidden": "true" }, offer.value));
  let shown;
  const show = (response = known) => {
    known = response;
    const offers = offersFor(input.value.slice(0, input.selectionStart), isTemplate, known);
    // An unchanged list stays, with the focus and the scroll position in it.
    if (shown !== (shown = JSON.stringify(offers))) element.replaceChildren(...offers.map(row));
  };

  for (const name of ["input", "click", "keyup"]) input.addEventListener(name, () => show());
  input.addEventListener("keydown", (event) => {
    const isOnLastLine = !input.value.slice(input.selectionEnd).includes("\n");
    if (event.key === "ArrowDown" && isOnLastLine && element.firstChild) event.preventDefault(), element.firstChild.focus();
  });
  element.addEventListener("keydown", (event) => {
    const next = { ArrowDown: event.target.nextSibling, ArrowUp: event.target.previousSibling ?? input, Escape: input }[event.key];
    if (next) event.preventDefault(), event.stopPropagation(), next.focus();
  });
  element.addEventListener("mousedown", (event) => event.preventDefault()); // the caret stays where it is
  return { element, show };
}
