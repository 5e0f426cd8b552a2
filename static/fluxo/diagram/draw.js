// Draws a workflow as nested lists. The editor and a run's page differ only in their `view`:
//
//   view.labels                  what each action is called
//   view.stepOf(node)            the step as a file writes it
//   view.inside(node)            the nodes of a block, else undefined
//   view.card(node, content)     the element that one can click
//   view.slot(nodes, index)      optional: what stands on the line before that position

import { el } from "../editor/dom.js";
import { lookOf, loopWords, notesOn } from "./words.js";

// The name is drawn by CSS, so that it is not read out, found or copied as text.
export const icon = (name) => el("span.fx-icon", { "data-icon": name, "aria-hidden": "true" });

export function face({ icon: name, family, title, kind, detail, notes = [] }) {
  const lines = [
    el("span.fx-node-title", {}, el("strong", {}, title), " ", el("span.fx-muted", {}, kind)),
    detail && el("span.fx-node-detail", { title: detail }, detail),
    notes.length > 0 && el("span.fx-node-notes", {}, notes.map((note) => el("span.fx-badge", {}, note))),
  ];
  return [el(`span.fx-tile.fx-family-${family}`, {}, icon(name)), el("span.fx-node-text", {}, lines.filter(Boolean))];
}

const line = (slot) => el("div.fx-wire", {}, slot);
const caption = ([name, words, code, more]) => el("p.fx-caption", {}, icon(name), el("span", {}, words, " ", code ? el("code", {}, code) : "", more ? ` · ${more}` : ""));

function drawStep(node, view) {
  const inside = view.inside(node);
  const step = { ...view.stepOf(node), steps: inside };
  const look = inside ? { icon: "stacks", family: "other" } : lookOf(step.action, step.with);
  const kind = inside ? "Block" : (view.labels[step.action] ?? step.action);
  const card = view.card(node, face({ ...look, title: step.name ?? "New step", kind, notes: notesOn(step) }));
  card.classList.add("fx-node", `fx-node-${inside ? "block" : look.family}`);

  const loops = loopWords(step);
  const condition = step.when && el("div.fx-condition", {}, caption(["alt_route", "Only if", step.when]));
  if (!inside && !loops.length) return [condition, card];
  const isLoop = step.for_each !== undefined || step.repeat;
  const isSideBySide = step.for_each === undefined && Number(step.parallel) > 1;
  const frame = el(isLoop ? "div.fx-frame.fx-loop" : "div.fx-frame", {}, loops.map(caption), condition, card);
  if (inside) frame.append(...drawList(inside, view, isSideBySide));
  return [frame];
}

function drawList(nodes, view, isSideBySide = false) {
  const items = nodes.map((node, index) => el("li", {}, line(view.slot?.(nodes, index)), drawStep(node, view).filter(Boolean)));
  const last = view.slot?.(nodes, nodes.length);
  return [el(isSideBySide ? "ul.fx-steps.fx-branches" : "ol.fx-steps", {}, items), ...(last ? [el("div.fx-last", {}, last)] : [])];
}

function drawStarter({ url, icon: name = "bolt", title, kind, detail, status }) {
  const badge = status && el(`span.fx-badge.fx-${status.tone}`, {}, status.text);
  const content = face({ icon: name, family: "trigger", title, kind, detail });
  return el("li", {}, el(`${url ? "a" : "div"}.fx-node.fx-node-trigger`, { href: url }, content, badge));
}

export function draw({ starters, steps, onFailure }, view) {
  const failure = onFailure && (onFailure.length > 0 || view.slot);
  return [
    el("ul.fx-starters", { "aria-label": "What starts it" }, starters.map(drawStarter)),
    ...drawList(steps, view),
    failure && el("div.fx-frame.fx-on-failure", {}, caption(["emergency_home", "If the run fails"]), drawList(onFailure, view)),
  ].filter(Boolean);
}
