"use strict";

function sortBy(header) {
  const body = header.closest("table").tBodies[0];
  const direction = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of header.parentNode.children) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
  const rows = [...body.rows].sort((first, second) => {
    const [a, b] = [first, second].map((row) => row.cells[header.cellIndex]);
    const [aIsNumber, bIsNumber] = [a, b].map((cell) => "order" in cell.dataset);
    // Cells without a number go last in both directions.
    if (aIsNumber !== bIsNumber) return aIsNumber ? -1 : 1;
    return direction * (aIsNumber ? a.dataset.order - b.dataset.order : a.textContent.localeCompare(b.textContent));
  });
  body.append(...rows);
}

function applySwitches() {
  const hidden = new Set([...document.querySelectorAll("[data-filter]:not(:checked)")].map((box) => box.dataset.filter));
  for (const row of document.querySelectorAll("tr[data-access]")) {
    row.classList.toggle("off", hidden.has(row.dataset.access));
  }
  for (const box of document.querySelectorAll("[data-toggle]")) {
    box.disabled = hidden.has(box.dataset.access);
    for (const part of box.closest("figure").querySelectorAll(`[data-curve="${box.dataset.toggle}"]`)) {
      part.classList.toggle("off", box.disabled || !box.checked);
    }
  }
}

document.addEventListener("click", (event) => {
  const header = event.target.closest("th");
  if (header) sortBy(header);
});
document.addEventListener("change", applySwitches);
applySwitches();
