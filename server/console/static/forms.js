// Sends forms without leaving the page until they are saved, and once only. It runs before the page
// is drawn, so that no click gets ahead of it.
"use strict";

// The signed-in person for whom the page was made, if they have a name.
const user = document.documentElement.dataset.user;

// After a form is saved, the next page takes none for this long. A second press was meant for the page
// before, and the button that is now in its place may be another item's, or do the opposite.
const settleMs = 500;
let settling = sessionStorage.getItem("saved") !== null;
sessionStorage.removeItem("saved");
const savingForms = "form[method=post]:not([data-native])";

addEventListener("DOMContentLoaded", () => {
  if (!settling) return;
  const buttons = document.querySelectorAll(`${savingForms} button:enabled`);
  buttons.forEach((button) => (button.disabled = true));
  setTimeout(() => {
    settling = false;
    buttons.forEach((button) => (button.disabled = false));
  }, settleMs);
});

// In a review, a comment is there again when its item is: after an undo, a reload or "Show all".
addEventListener("DOMContentLoaded", () => {
  const comment = document.querySelector("[data-draft] [name=comment]");
  if (!comment) return;
  const key = `draft ${user} ${comment.form.dataset.draft}`;
  comment.value ||= sessionStorage.getItem(key) ?? "";
  addEventListener("pagehide", () => (comment.value ? sessionStorage.setItem(key, comment.value) : sessionStorage.removeItem(key)));
});

addEventListener("pageshow", (event) => {
  if (!event.persisted) return;
  document.querySelector("form[aria-busy]")?.removeAttribute("aria-busy");
  // On Back, a browser may put what was typed last over the earlier page's list.
  document.querySelectorAll("form:not([method=post])").forEach((form) => form.reset());
});

addEventListener("submit", async (event) => {
  const { target: form, submitter } = event;
  if (!form.matches(savingForms)) return;
  event.preventDefault();
  if (settling || document.querySelector("form[aria-busy]")) return;
  form.setAttribute("aria-busy", "true");
  const answer = await fetch(form.getAttribute("action"), {
    method: "POST",
    headers: { "X-Requested-With": "fetch" },
    body: new URLSearchParams(new FormData(form, submitter)),
  }).catch(() => new Response("The service cannot be reached. Try again in a moment.", { status: 503 }));

  if (answer.status === 204) {
    sessionStorage.setItem("saved", "true");
    const next = new URL(answer.headers.get("Location"), location);
    if (next.pathname + next.search === location.pathname + location.search) location.reload();
    else location.assign(next);
  } else if (answer.status === 401) {
    // Sent the plain way, the form is answered with a sign-in page that carries it along.
    form.toggleAttribute("data-native");
    form.requestSubmit(submitter);
    form.toggleAttribute("data-native");
  } else {
    complain(form, await answer.text(), answer.status === 409);
    form.removeAttribute("aria-busy");
  }
});

function complain(form, message, conflict) {
  document.querySelector(".unsaved")?.remove();
  const notice = Object.assign(document.createElement("p"), { className: "notice fail text unsaved", role: "alert" });
  notice.append(Object.assign(document.createElement("b"), { textContent: "Not saved. " }), message.trim());
  if (conflict) notice.append(" ", Object.assign(document.createElement("a"), { href: location.pathname + location.search, target: "_blank", textContent: "See the latest in a new tab" }));
  form.append(notice);
  notice.scrollIntoView({ block: "nearest" });
}

addEventListener("change", ({ target }) => {
  // Some filters belong to the value that was chosen before, such as a version to its scorer.
  for (const name of target.dataset.clears?.split(" ") ?? []) target.form.elements[name].value = "";
  if (target.matches("[data-submit]")) target.form.requestSubmit();
});

addEventListener("formdata", ({ target, formData }) => {
  if (target.method === "get") {
    // Keeps blank fields out of the address.
    for (const [name, value] of [...formData]) if (value === "") formData.delete(name);
  } else if (user) {
    formData.set("signed_in_as", user);
  }
});
