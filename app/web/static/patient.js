// The live estimate and the search box. Without them, the form is simply sent.

const form = document.getElementById("patient");
const preview = document.getElementById("preview");
const find = document.getElementById("find");
const rows = () => [...form.querySelectorAll(".variable")];
let faults = {};

// Each call waits for a pause in the typing, and abandons the call before it.
function latest(milliseconds, work) {
  let timer, controller;
  return () => {
    clearTimeout(timer);
    controller?.abort();
    const { signal } = (controller = new AbortController());
    timer = setTimeout(() => work(signal), milliseconds);
  };
}

async function post(tail, body, signal) {
  const response = await fetch(`${form.action}/${tail}`, { method: "POST", body, signal });
  if (response.redirected) throw new RangeError("Your session has ended. Reload the page to sign in.");
  if (!response.ok) throw new Error();
  return response;
}

// A half-typed number is not yet a mistake, so the field in hand is marked only once it is left.
function markFaults(inHand) {
  for (const row of rows()) {
    const message = faults[row.dataset.field] ?? "";
    const fault = row.querySelector(".fault");
    if (message && !fault.textContent && row.contains(inHand)) continue;
    fault.textContent = message;
    row.querySelector("[aria-describedby]").ariaInvalid = message ? "true" : null;
  }
}

const estimate = latest(180, async (signal) => {
  try {
    const body = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
    const result = await (await post("preview", body, signal)).json();
    preview.innerHTML = result.html;
    faults = result.faults;
    markFaults(document.activeElement);
    if (Object.keys(faults).length) insist();
    document.getElementById("extremes").hidden = !result.offers_extremes && !form.elements.accept_extremes.checked;
  } catch (error) {
    if (signal.aborted) return;
    // An old number must never stand beside new values.
    preview.textContent = error instanceof RangeError ? error.message : "The estimate could not be updated.";
  }
  preview.ariaBusy = null;
});
const insist = latest(900, () => markFaults(null));

function update() {
  preview.ariaBusy = "true";
  if (Object.keys(faults).length) insist();
  estimate();
}

form.addEventListener("input", ({ target }) => target !== find && update());
form.addEventListener("focusout", ({ relatedTarget }) => preview.ariaBusy || markFaults(relatedTarget));
update();

async function fetchMatches(signal) {
  const body = new URLSearchParams({ csrf: form.elements.csrf.value, find: find.value });
  const found = document.createElement("template");
  found.innerHTML = await (await post("fields", body, signal)).text();
  const present = new Set(rows().map((row) => row.dataset.field));
  for (const row of [...found.content.children]) {
    row.dataset.fetched = "";
    if (!present.has(row.dataset.field)) document.getElementById("fields").append(row);
  }
}

const isFilled = (row) => Boolean(row.querySelector("input:checked, input:not([type]), select")?.value);

const search = latest(120, async (signal) => {
  const words = find.value.toLowerCase().split(/\s+/).filter(Boolean);
  const status = document.getElementById("found");
  for (const row of rows()) if ("fetched" in row.dataset && !isFilled(row)) row.remove();
  if (words.length && "partial" in form.dataset) {
    try {
      await fetchMatches(signal);
    } catch {
      if (!signal.aborted) status.textContent = "The search failed. Try again.";
      return;
    }
  }
  for (const row of rows()) {
    row.hidden = !words.every((word) => row.dataset.words.toLowerCase().includes(word));
    // A field that holds a value is never folded away.
    if (!words.length && isFilled(row) && row.closest("#more")) document.getElementById("fields").append(row);
  }
  const more = document.getElementById("more");
  if (more) more.open = words.length > 0;
  form.classList.toggle("searching", words.length > 0);
  const count = rows().filter((row) => !row.hidden).length;
  status.textContent = words.length ? `${count || "No"} ${count === 1 ? "field" : "fields"} shown.` : "";
});

if (find) {
  find.removeAttribute("name");
  form.querySelector("[data-without-script]").remove();
  find.addEventListener("input", search);
  find.addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    form.querySelector(".variable:not([hidden]) :is(input:checked, input:not([type]), select)")?.focus();
  });
}
