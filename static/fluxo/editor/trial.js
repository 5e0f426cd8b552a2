// "Try this step": runs one step on the sample. The server asks first if the step reaches outside.

import { el } from "./dom.js";
import { sample } from "./samples.js";

// `pathOf()` gives the step's place in the draft as it is now.
export function trial(editor, pathOf) {
  const outcome = el("div.fx-exchange", { "aria-live": "polite", tabindex: -1 });
  const start = el("button.fx-button", { type: "button", onclick: () => run(false) }, "Try this step");
  const row = el("div.fx-row", {}, start);
  const element = el("div.fx-trial", {}, row, outcome);
  let askedAbout;
  const question = () => JSON.stringify([editor.draft(), sample.asked()]);

  async function run(confirmed) {
    // A yes holds only for what was shown.
    confirmed &&= askedAbout === question();
    const path = pathOf();
    start.disabled = true;
    outcome.replaceChildren(el("p.fx-muted", {}, "Trying…"));
    const response = await editor.post(`${editor.home}try/`, { path, confirmed, ...sample.asked() });
    start.disabled = false;
    sample.heard(response);
    askedAbout = question();
    show(response);
    outcome.focus({ preventScroll: true });
    outcome.scrollIntoView({ block: "nearest" });
  }

  function show({ problems, html, asks, token }) {
    if (problems) return outcome.replaceChildren(...problems.map((each) => el("p.fx-note.fx-bad", {}, each.text)));
    outcome.innerHTML = html; // from a template of the server, which escapes
    if (!asks) return sample.keep(element, token);
    const yes = el("button.fx-button.fx-primary", { type: "button", onclick: () => run(true) }, "Yes, do it for real");
    const no = el("button.fx-button", { type: "button", onclick: () => (outcome.replaceChildren(), start.focus()) }, "Cancel");
    outcome.append(el("div.fx-row", {}, yes, no));
  }

  // Most steps of a long workflow are never opened, so the picker waits until this one is.
  const reveal = () => row.children.length === 1 && row.append(sample.picker(() => outcome.replaceChildren()));
  return { element, reveal, start: () => start.click() };
}
