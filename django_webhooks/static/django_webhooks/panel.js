"use strict";

// Listeners are on the document, because a refresh replaces the page's content.
function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const target = event.target.closest?.(selector);
    if (target) handle(target, event);
  });
}

on("click", "[data-copy]", async (button) => {
  const source = document.getElementById(button.dataset.copy);
  // Plain HTTP and most frames have no clipboard API: there the selection is copied.
  getSelection().selectAllChildren(source);
  try {
    await navigator.clipboard.writeText(source.textContent);
  } catch {
    if (!document.execCommand("copy")) return;
  }
  button.textContent = button.dataset.done;
});

const shownOnce = document.querySelector("[data-shown-once]");
if (shownOnce) {
  // Reloading opens the next page, and the Back button finds no secret.
  history.replaceState(null, "", shownOnce.dataset.shownOnce);
  addEventListener("pagehide", () => shownOnce.remove());
}

// A double click would post twice, and the browser would show only the second answer.
let posting = false;
addEventListener("pageshow", () => (posting = false));
on("submit", "#wh form[method=post]", (form, event) => {
  if (posting) event.preventDefault();
  posting = true;
  setTimeout(() => (posting = false), 30000);
});

// "All events" and a choice of events exclude each other.
on("change", "input[name=events]", (box) => {
  for (const other of box.form.querySelectorAll("input[name=events]")) {
    if (box.checked && (box.value === "*") !== (other.value === "*")) other.checked = false;
  }
});

on("change", "[data-select-all]", (all) => {
  for (const box of all.form.querySelectorAll("[name=_selected_action]")) box.checked = all.checked;
});

// Fetches a page and puts its content in place of this one's, keeping the focus and open sections.
async function replaceContent(options) {
  const response = await fetch(location.href, options);
  if (response.redirected || !response.ok) return false;
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("wh");
  const content = document.getElementById("wh");
  const focused = document.activeElement.id;
  const opened = [...content.querySelectorAll("details[id][open]")].map((details) => details.id);
  if (options || fresh.textContent !== content.textContent) content.replaceChildren(...fresh.childNodes);
  content.dataset.refresh = fresh.dataset.refresh;
  for (const id of opened) document.getElementById(id)?.setAttribute("open", "");
  document.getElementById(focused)?.focus({ preventScroll: true });
  hideRedrawButtons();
  return true;
}

// Some choices decide which other fields a form has. Without scripts, a button does this.
function hideRedrawButtons() {
  for (const button of document.querySelectorAll("[data-without-script]")) button.remove();
}
hideRedrawButtons();

on("change", "[data-redraw]", async (field) => {
  const body = new FormData(field.form);
  body.set("redraw", "1");
  if (!(await replaceContent({ method: "POST", body }))) location.reload();
});

async function refreshUntilDone() {
  let seconds;
  while ((seconds = Number(document.getElementById("wh").dataset.refresh))) {
    await new Promise((resolve) => setTimeout(resolve, seconds * 1000));
    if (document.hidden || posting) continue;
    // A network error is tried again. Any other answer, such as the login page, is shown.
    if (!(await replaceContent().catch(() => true))) return location.reload();
  }
}
refreshUntilDone();
