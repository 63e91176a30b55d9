// Conveniences only: every page works without this file and forms.js.
"use strict";

const all = (selector) => [...document.querySelectorAll(selector)];

// A key presses or focuses the control that names it in data-key. j and k move through a list.
addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    all(".menu[open]").forEach((menu) => (menu.open = false));
    if (event.target.matches("input, textarea")) event.target.blur();
  }
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form?.querySelector("[value=save]")?.click();
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, textarea, select")) return;

  const control = all("[data-key]").find((element) => element.dataset.key === event.key);
  if (control) {
    event.preventDefault();
    if (control.matches("input, textarea")) control.focus();
    else if (!event.repeat) control.click(); // a held key must not answer a whole queue
  } else if (event.key === "j" || event.key === "k") {
    const items = all("[data-item]");
    const at = items.findIndex((item) => item.contains(document.activeElement));
    items[at + (event.key === "j" ? 1 : -1)]?.querySelector("summary, a")?.focus();
  }
});

addEventListener("click", (event) => {
  all(".menu[open]").forEach((menu) => (menu.open = menu.contains(event.target)));
  if (event.target.closest("a, button, input, select, summary") || String(getSelection())) return;
  event.target.closest("tr[data-item]")?.querySelector("a")?.click();
});

function openTarget() {
  const target = document.querySelector("details:target");
  if (target) target.open = true;
}
addEventListener("hashchange", openTarget);
addEventListener("load", openTarget);

// Shows a chart's values at once, where the browser would wait before showing an SVG title.
const tip = Object.assign(document.createElement("div"), { className: "tip card", hidden: true });
document.body.append(tip);
for (const title of all(".column > title")) {
  title.parentNode.dataset.tip = title.textContent;
  title.remove();
}
addEventListener("pointermove", ({ target, clientX, clientY }) => {
  tip.hidden = !target.dataset?.tip;
  if (tip.hidden) return;
  tip.textContent = target.dataset.tip;
  tip.style.left = `${Math.min(clientX + 12, innerWidth - tip.offsetWidth - 20)}px`;
  tip.style.top = `${Math.max(clientY - tip.offsetHeight - 10, 4)}px`;
});

// Dragging across a chart zooms in on the time between.
let dragFrom;
addEventListener("pointerdown", ({ target }) => (dragFrom = target.closest(".column")));
addEventListener("dragstart", (event) => dragFrom && event.preventDefault());
addEventListener("pointerup", ({ target }) => {
  const dragTo = target.closest(".column");
  if (!dragFrom || !dragTo || dragFrom === dragTo) return;
  const ends = [dragFrom, dragTo].flatMap(({ dataset }) => [dataset.from, dataset.to]).sort();
  const zoomed = new URL(location);
  zoomed.searchParams.set("since", ends[0]);
  zoomed.searchParams.set("until", ends.at(-1));
  location.assign(zoomed);
});

const getJSON = (address) => fetch(address).then((answer) => (answer.ok ? answer.json() : null), () => null);

// In a large store the total comes after the page.
for (const total of all("[data-count]")) {
  getJSON(total.dataset.count).then((found) => {
    if (found) total.textContent = `${found.count.toLocaleString("en")} trace${found.count === 1 ? "" : "s"}`;
  });
}

// A scope's fields suggest the values that traces have.
let scopeValues;
addEventListener("focusin", async ({ target }) => {
  const list = target.list;
  if (!list?.dataset.scope) return;
  const values = await (scopeValues ??= getJSON("/api/v1/scopes"));
  list.replaceChildren(...(values?.[list.dataset.scope] ?? []).map((value) => new Option(value)));
});

for (const link of all("[data-download]")) link.click();

// A search that has found nothing so far goes on by itself, and so does a long comparison.
for (const link of all("[data-follow]")) location.replace(link.href);

// The page that waits for the first trace looks again, unless its text is being copied.
if (document.querySelector("[data-refresh]")) setInterval(() => String(getSelection()) || location.reload(), 10_000);
