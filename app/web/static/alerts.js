// Fills in the table of alerts, and any warning that the model looks too good, when the cross-validation ends.
// Keeps the table in step with the thresholds typed.

const box = document.querySelector("[data-alerts]");
const fields = [...document.querySelectorAll("[name=silent_below], [name=warn_above]")];
const tooGood = document.getElementById("too-good");
let timer;

function soon(milliseconds) {
  clearTimeout(timer);
  timer = setTimeout(refresh, milliseconds);
}

function awaitValidation() {
  if (box.querySelector("[data-alerts-pending]")) soon(1500);
}

async function refresh() {
  const query = new URLSearchParams(fields.map((field) => [field.name, field.value]));
  const response = await fetch(`${box.dataset.alerts}?${query}`).catch(() => null);
  if (response?.ok && !response.redirected) {
    box.innerHTML = await response.text();
    const warning = box.querySelector("[data-too-good]").textContent;
    if (warning !== tooGood.textContent) tooGood.textContent = warning;
  }
  awaitValidation();
}

for (const field of fields) field.addEventListener("input", () => soon(300));
awaitValidation();
