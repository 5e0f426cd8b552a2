// Adds and removes lines on the spot. Without this script the same buttons ask the server to.
for (const list of document.querySelectorAll(".lines")) {
  const template = list.querySelector("template");
  const adder = list.querySelector("[name='fluxo.add']");
  const lines = () => [...list.querySelectorAll(".line")];
  let next = Math.max(-1, ...lines().map((line) => Number(line.querySelector("input").value))) + 1;

  const renumber = () => {
    lines().forEach((line, index) => line.querySelectorAll("[data-position]").forEach((each) => (each.textContent = index + 1)));
    adder.disabled = lines().length >= Number(list.dataset.most);
    list.querySelector("[data-full]").hidden = !adder.disabled;
  };

  list.addEventListener("click", (event) => {
    const button = event.target.closest("button");
    if (!button) return;
    event.preventDefault();
    // The second half of a double click would land on the next line's Remove.
    if (button !== adder && event.detail > 1) return;
    if (button === adder) template.insertAdjacentHTML("beforebegin", template.innerHTML.replaceAll("__line__", next++));
    else button.closest(".line").remove();
    renumber();
    (button === adder ? lines().at(-1).querySelector("input:not([type=hidden]), select, textarea") : adder).focus();
  });
}
