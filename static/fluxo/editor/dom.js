// Text only ever enters the page as text nodes, so nothing that users typed is read as markup.

export function el(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (value !== undefined && value !== false) element.setAttribute(key, value === true ? "" : value);
  }
  element.append(...children.flat().filter((child) => child !== undefined && child !== false && child !== null));
  return element;
}

let lastId = 0;
export const newId = () => `fx-${++lastId}`;

export const button = (text, onclick, label) =>
  el("button.fx-button.fx-small", { type: "button", onclick, "aria-label": label }, text);

export function textInput(label, value, attributes = {}) {
  return el("input.fx-input", { "aria-label": label, value, autocomplete: "off", ...attributes });
}

// `options` are [value, text] pairs.
export function select(label, options, value, onchange = () => {}) {
  const element = el("select.fx-input", { "aria-label": label, onchange });
  fill(element, options, value);
  return element;
}

export function fill(element, options, value) {
  element.replaceChildren(...options.map(([own, text]) => el("option", { value: own, selected: own === value }, text)));
}

export function dialog(title, ...content) {
  const id = newId();
  const element = el("dialog.fx-card.fx-dialog", { "aria-labelledby": id }, el("h2", { id }, title), ...content);
  element.addEventListener("close", () => element.remove());
  document.getElementById("editor").append(element);
  element.showModal();
  return element;
}

// Calls `ask` once typing pauses, and shows only the answer to the latest question.
export function whenTyped(ask, show) {
  let timer;
  let latest = 0;
  return () => {
    clearTimeout(timer);
    const own = ++latest;
    timer = setTimeout(async () => {
      const answer = await ask();
      if (own === latest) show(answer);
    }, 200);
  };
}
