// Unfold takes any file input for its own widget, and writes the file's name into the nearest text box.
document.addEventListener("change", (event) => event.target.type === "file" && event.stopPropagation(), { capture: true });
