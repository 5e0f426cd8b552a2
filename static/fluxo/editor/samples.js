// The past run or event that the editor takes values from, and the results of the steps that were tried on it.

import { el, fill, select } from "./dom.js";

let key = new URLSearchParams(location.search).get("sample") ?? "";
let choices = [];
const tried = new Map(); // by step: its result, which the server signed
const pickers = new Set();

export const sample = {
  asked: () => ({ sample: key, tried: [...tried.values()] }),
  keep: (step, token) => (token ? tried.set(step, token) : tried.delete(step)),

  // Takes in the choices that come with a response.
  heard({ sample: chosen, samples }) {
    if (!samples) return;
    key ||= chosen;
    const isSame = JSON.stringify(samples) === JSON.stringify(choices);
    choices = samples;
    if (!isSame) pickers.forEach((show) => show());
  },

  picker(onPick = () => {}) {
    const input = select("Sample", [], "", (event) => {
      event.stopPropagation();
      key = input.value;
      tried.clear();
      pickers.forEach((each) => each());
      onPick();
    });
    const element = el("span.fx-sample", {}, el("span.fx-help", {}, "With"), input);
    const show = () => (fill(input, choices, key), (element.hidden = !choices.length));
    pickers.add(show);
    show();
    return element;
  },
};
