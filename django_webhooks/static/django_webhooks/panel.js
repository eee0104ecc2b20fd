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

// The names of the controls that were changed since the form was last sent to be drawn.
const changed = new Set();
on("input", "#wh [name]", (control) => changed.add(control.name));

// A box is found by its value, since its id is only its place in a list that may have changed.
function carryOver(old) {
  if (old.type === "checkbox" || old.type === "radio") {
    const box = [...document.getElementsByName(old.name)].find((it) => it.value === old.value);
    if (box) box.checked = old.checked;
  } else {
    const control = document.getElementById(old.id);
    if (control) control.value = old.value;
  }
}

// Fetches this page again and swaps its content, keeping the focus and the open sections.
let latest = 0;
async function replaceContent(options) {
  const turn = ++latest;
  const response = await fetch(location.href, options);
  if (response.redirected || !response.ok) return false;
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("wh");
  if (turn !== latest) return true;
  const content = document.getElementById("wh");
  const { id: focused, selectionStart, selectionEnd } = document.activeElement;
  const opened = content.querySelectorAll("details[id][open]");
  const typed = content.querySelectorAll("input[id]:is([type=text], [type=email]), textarea[id]");
  const unsent = [...content.querySelectorAll("input, select")].filter((it) => changed.has(it.name));
  if (options || fresh.textContent !== content.textContent) content.replaceChildren(...fresh.childNodes);
  content.dataset.refresh = fresh.dataset.refresh;
  for (const { id } of opened) document.getElementById(id)?.setAttribute("open", "");
  // The person may have gone on typing while the page was fetched.
  for (const old of [...typed, ...unsent]) carryOver(old);
  const control = document.getElementById(focused);
  control?.focus({ preventScroll: true });
  if (selectionStart != null) control?.setSelectionRange(selectionStart, selectionEnd);
  return true;
}

// Some choices decide what else a form shows. The server draws it again, and saves nothing.
async function redraw(control, event) {
  event.preventDefault();
  const body = new FormData(control.form);
  changed.clear();
  body.set("redraw", control.name === "redraw" ? control.value : "1");
  if (!(await replaceContent({ method: "POST", body }))) location.reload();
}
on("change", "[data-redraw]", redraw);
on("click", "button[data-redraw]", redraw);

// On a phone, a row of tabs scrolls sideways, and the current one may be out of sight.
for (const tab of document.querySelectorAll("nav a[aria-current]")) {
  const row = tab.parentElement;
  row.scrollLeft = tab.offsetLeft - row.offsetLeft - (row.clientWidth - tab.clientWidth) / 2;
}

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
