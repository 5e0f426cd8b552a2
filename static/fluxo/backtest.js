// Runs a workflow's backtest in parts. Each response is a progress bar with the state for the next, or the report.
const form = document.getElementById("backtest");
const report = document.getElementById("backtest-report");

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const button = form.querySelector("button");
  const body = new FormData(form);
  button.disabled = true;
  report.innerHTML = '<progress aria-label="Runs examined"></progress>';
  try {
    do {
      const response = await fetch(form.action, { method: "POST", body, redirect: "error" });
      if (!response.ok) throw new Error(`status ${response.status}`);
      report.innerHTML = await response.text();
      body.set("state", report.querySelector("progress")?.dataset.state ?? "");
    } while (body.get("state"));
  } catch (error) {
    report.textContent = `The backtest stopped (${error.message}). Reload the page and try again.`;
  }
  button.disabled = false;
});
