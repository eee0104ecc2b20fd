"use strict";

for (const button of document.querySelectorAll("[data-copy]")) {
  button.addEventListener("click", async () => {
    const source = document.getElementById(button.dataset.copy);
    // Plain HTTP has no clipboard API: there the text is left selected.
    getSelection().selectAllChildren(source);
    if (navigator.clipboard) {
      await navigator.clipboard.writeText(source.textContent);
      button.textContent = button.dataset.done;
    }
  });
}

const shownOnce = document.querySelector("[data-shown-once]");
if (shownOnce) {
  // Reloading opens the subscription, and the Back button finds no secret.
  history.replaceState(null, "", shownOnce.dataset.shownOnce);
  addEventListener("pagehide", () => shownOnce.remove());
}

// A double click would post twice, and the browser would show only the second answer.
let posting = false;
addEventListener("pageshow", () => (posting = false));
addEventListener("submit", (event) => {
  if (posting) event.preventDefault();
  posting = true;
  setTimeout(() => (posting = false), 5000);
});

// "All events" and a choice of events exclude each other.
const events = [...document.querySelectorAll("input[name=events]")];
for (const box of events) {
  box.addEventListener("change", () => {
    for (const other of events) {
      if (box.checked && (box.value === "*") !== (other.value === "*")) other.checked = false;
    }
  });
}
