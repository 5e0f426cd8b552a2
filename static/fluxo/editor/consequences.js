// Says what a save would break, and offers to carry a rename along.

import { dialog, el } from "./dom.js";

// Resolves to what the next try adds to its post, or to nothing if the user goes on editing.
export function ask({ consequences, renames, may_be_saved }) {
  return new Promise((resolve) => {
    let answer;
    const choice = (tag, text, own) => el(tag, { onclick: () => ((answer = own), box.close()) }, text);
    // The server has escaped this. Its links open another tab, so that the edit is kept.
    const list = el("div", { tabindex: -1, autofocus: true });
    list.innerHTML = consequences;
    for (const link of list.querySelectorAll("a")) link.target = "_blank";
    const box = dialog(
      "Nothing is saved yet: this would break something",
      list,
      renames.length > 0 && el("p.fx-lead", {}, `Did you mean to rename ${renames.join(", and ")}? Then all that uses it can follow.`),
      el(
        "div.fx-row",
        {},
        renames.length > 0 && choice("button.fx-button.fx-primary", "Rename everywhere and save", { carry: true }),
        may_be_saved && choice("button.fx-button.fx-danger", "Save anyway", { accept: true }),
        choice("button.fx-button", "Keep editing"),
      ),
    );
    box.addEventListener("close", () => resolve(answer));
  });
}
