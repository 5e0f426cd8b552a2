// Follows an import: replaces the progress card until the work ends, then shows the whole result.
async function follow() {
  try {
    const response = await fetch(location.href);
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("progress");
    if (!fresh?.dataset.busy) return location.reload();
    document.getElementById("progress").replaceChildren(...fresh.childNodes);
  } catch {
    // The server is unavailable for a moment.
  }
  setTimeout(follow, 1000);
}
setTimeout(follow, 500);
