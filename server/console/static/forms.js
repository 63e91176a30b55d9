// Sends forms without leaving the page until they are saved, and once only. It runs before the page
// is drawn, so that no click gets ahead of it.
"use strict";

// After an answer the next item takes none for this long, since a second press was meant for the last one.
const settleMs = 500;
// What the page before left: nothing, or the comment of an answer that it undid, which may be empty.
const draft = sessionStorage.getItem("answered");
let settling = draft !== null;
let sending = false;
sessionStorage.removeItem("answered");

addEventListener("DOMContentLoaded", () => {
  const comment = document.querySelector("[data-settle] [name=comment]");
  if (comment && draft) comment.value = draft;
  if (!settling) return;
  const buttons = document.querySelectorAll("[data-settle] button:enabled");
  buttons.forEach((button) => (button.disabled = true));
  setTimeout(() => {
    settling = false;
    buttons.forEach((button) => (button.disabled = false));
  }, settleMs);
});

// On Back, a browser may put what was typed last over the earlier page's list.
addEventListener("pageshow", (event) => {
  sending = false;
  if (event.persisted) document.querySelectorAll("form:not([method=post])").forEach((form) => form.reset());
});

addEventListener("submit", async (event) => {
  const { target: form, submitter } = event;
  if (!form.matches("[method=post]:not([data-native])")) return;
  event.preventDefault();
  const settles = form.matches("[data-settle]");
  if (sending || (settles && settling)) return;
  sending = true;
  const answer = await fetch(form.getAttribute("action"), {
    method: "POST",
    headers: { "X-Requested-With": "fetch" },
    body: new URLSearchParams(new FormData(form, submitter)),
  }).catch(() => new Response("The service cannot be reached. Try again in a moment.", { status: 503 }));

  if (answer.status === 204) {
    if (settles) sessionStorage.setItem("answered", form.dataset.draft ?? "");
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
    sending = false;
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

// Keeps blank fields out of the address.
addEventListener("formdata", ({ target, formData }) => {
  if (target.method !== "get") return;
  for (const [name, value] of [...formData]) if (value === "") formData.delete(name);
});
