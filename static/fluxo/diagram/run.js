// A run's page: the workflow with what became of each step. It follows the run until that has finished.

import { el } from "../editor/dom.js";
import { parse } from "../editor/json.js";
import { draw, icon } from "./draw.js";

const FOLLOW_EVERY = 2000;
const ICONS = {
  succeeded: "check_circle", failed: "cancel", retrying: "autorenew", waiting: "schedule",
  running: "play_circle", skipped: "redo", cancelled: "do_not_disturb_on",
};
const canvas = () => document.getElementById("diagram");

function outcome({ status, tone, took, counts }) {
  const shares = counts.map((each) => el(`i.fx-${each.tone}`, { style: `flex-grow: ${each.count}` }));
  return [
    el("span.fx-outcome", {}, el(`span.fx-badge.fx-${tone}`, {}, status in ICONS && icon(ICONS[status]), status), el("span.fx-help", {}, took)),
    counts.length > 0 && el("span.fx-counts", {}, el("span.fx-shares", {}, shares), counts.map((each) => each.text).join(" · ")),
  ];
}

function drawRun() {
  const { starters, definition, labels, outcomes, selected } = parse(canvas().dataset.diagram);
  const card = ({ name }, content) => {
    const attributes = { href: `?step=${encodeURIComponent(name)}`, id: `node-${name}`, "aria-current": name === selected && "true", "data-status": outcomes[name].status };
    return el("a", attributes, content, outcome(outcomes[name]));
  };
  const view = { labels, card, stepOf: (step) => step, inside: (step) => step.steps };
  canvas().replaceChildren(...draw({ starters, steps: definition.steps, onFailure: definition.on_failure }, view));
}

// Puts the page at `url` in place of this one, keeping the focus and the scroll position. Resolves to whether it did.
let latest = 0;
async function show(url, { keepFolds = false } = {}) {
  const own = ++latest;
  const response = await fetch(url, { redirect: "error" }).catch(() => undefined);
  const fresh = response?.ok && new DOMParser().parseFromString(await response.text(), "text/html").getElementById("run");
  if (!fresh || own !== latest) return Boolean(fresh);
  const [old, focused] = [document.getElementById("run"), document.activeElement.id];
  for (const each of keepFolds ? old.querySelectorAll("details[id]") : []) fresh.querySelector(`#${each.id}`)?.toggleAttribute("open", each.open);
  old.replaceWith(fresh);
  drawRun();
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  return true;
}

document.addEventListener("click", async (event) => {
  const link = event.target.closest('#run a[href^="?step="]');
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  history.pushState(null, "", link.href);
  if (!(await show(link.href))) return location.reload();
  const heading = document.getElementById("step-heading");
  if (document.activeElement === document.body) heading.focus({ preventScroll: true });
  const { top } = heading.getBoundingClientRect();
  if (top < 0 || top > innerHeight * 0.75) heading.scrollIntoView();
});
addEventListener("popstate", () => show(location.href));

async function follow() {
  const { state, stateUrl } = canvas().dataset;
  if (!stateUrl) return;
  if (!document.hidden && !document.activeElement.matches("input")) {
    const response = await fetch(stateUrl, { redirect: "error" }).catch(() => undefined);
    if (response?.ok && (await response.text()) !== state) await show(location.href, { keepFolds: true });
  }
  setTimeout(follow, FOLLOW_EVERY);
}

drawRun();
setTimeout(follow, FOLLOW_EVERY);
