// Comforts only: every page works without them, and the server checks everything again.

// What the server cannot see, or would see only after a long upload.
function fault(input) {
  if (input.validity.badInput) return "Enter all of it, or none.";
  if (input.files?.[0]?.size > Number(input.dataset.maxSize)) return input.dataset.tooLarge;
  const total = [...input.form.querySelectorAll("[type=file]")].reduce((sum, each) => sum + (each.files[0]?.size ?? 0), 0);
  return input.files?.length && total > Number(input.form.dataset.maxSize) ? input.form.dataset.tooLarge : "";
}

function showFault(input) {
  const message = fault(input);
  const id = `${input.id}_error`;
  document.getElementById(id)?.remove();
  input.setAttribute("aria-invalid", Boolean(message));
  if (message) {
    const error = Object.assign(document.createElement("p"), { id, className: "error", textContent: message });
    error.setAttribute("role", "alert");
    input.after(error);
  }
}

// After Back the browser loads the form anew and fills it in again. With its old ticket, the server knows it was sent.
function keepTicket(form) {
  const [ticket, name] = [form.querySelector("[name='fluxo.form']"), form.getAttribute("action")];
  const cameBack = performance.getEntriesByType("navigation")[0]?.type === "back_forward";
  if (cameBack && history.state?.[name]) ticket.value = history.state[name];
  form.addEventListener("submit", () => history.replaceState({ ...history.state, [name]: ticket.value }, ""));
}

for (const form of document.querySelectorAll("[data-start-form]")) {
  keepTicket(form);
  form.addEventListener("change", ({ target }) => target.type === "file" && showFault(target));
  form.addEventListener("submit", (event) => {
    const faulty = [...form.querySelectorAll("input")].filter(fault);
    if (!faulty.length) return;
    event.preventDefault();
    faulty.forEach(showFault);
    faulty[0].focus();
  });
}
document.querySelector("[aria-invalid=true]")?.focus();

// A submission's state follows its run, asking less often the longer it takes.
async function follow(pause, shown) {
  const part = document.querySelector("[data-follow]");
  if (!part) return;
  await new Promise((resolve) => setTimeout(resolve, pause));
  const response = document.hidden ? null : await fetch(part.dataset.follow, { redirect: "manual" }).catch(() => null);
  const latest = response?.ok ? await response.text() : shown;
  if (latest !== shown) part.outerHTML = latest;
  follow(Math.min(pause * 1.4, 10000), latest);
}
follow(400);

const account = document.querySelector(".account");
if (account) {
  document.addEventListener("click", ({ target }) => (account.open &&= account.contains(target)));
  document.addEventListener("keydown", ({ key }) => (account.open &&= key !== "Escape"));
}
