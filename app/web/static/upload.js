// Offer the chosen file's columns as choices, and ask what reading it needs answered.

const form = document.getElementById("upload");
const { file: picker, csrf } = form.elements;
const typed = form.elements.outcome;
const fault = document.getElementById(`${picker.id}-fault`);
const OPTIONS = ["sheet", "separator", "encoding", "header_row"];
const HEAD_BYTES = 2 << 20;

async function columnsOf(blob) {
  const body = new FormData();
  body.set("csrf", csrf.value);
  body.set("file", blob, "table");
  for (const name of OPTIONS) body.set(name, form.elements[name].value);
  return fetch("/cohorts/columns", { method: "POST", body }).then((response) => response.json()).catch(() => ({}));
}

// The first lines of a text table name its columns. A workbook has to go whole.
async function read(file) {
  if (file.size > HEAD_BYTES) {
    const head = new Uint8Array(await file.slice(0, HEAD_BYTES).arrayBuffer());
    const end = head.lastIndexOf(10) + 1;
    // In UTF-16 a line feed has a second byte.
    const found = await columnsOf(file.slice(0, head[end] === 0 ? end + 1 : end));
    if (found.columns) return found;
  }
  return columnsOf(file);
}

let asked = 0;
async function offerColumns() {
  const [file] = picker.files;
  const request = ++asked;
  const found = file ? await read(file) : {};
  if (request !== asked) return;
  fault.textContent = found.fault ?? "";
  document.getElementById("columns").replaceChildren(...(found.columns ?? []).slice(0, 500).map((name) => new Option(name)));
  const current = form.elements.outcome;
  const next = found.columns ? document.createElement("select") : typed;
  if (found.columns) {
    Object.assign(next, { id: typed.id, name: typed.name, required: true });
    next.setAttribute("aria-describedby", typed.getAttribute("aria-describedby"));
    next.add(new Option("Choose a column", ""));
    for (const name of found.columns) next.add(new Option(name, name, false, name === current.value));
  }
  const hadFocus = document.activeElement === current;
  current.replaceWith(next);
  if (hadFocus) next.focus();
}
for (const name of ["file", ...OPTIONS]) form.elements[name].addEventListener("change", offerColumns);

// Answers belong to one file and one outcome.
const questions = document.getElementById("questions");
function forgetAnswers() {
  form.querySelectorAll("[data-question], [type=hidden][name^='answer:']").forEach((each) => each.remove());
  questions.hidden = true;
}
form.addEventListener("change", (event) => {
  if (["file", "outcome"].includes(event.target.name)) forgetAnswers();
  // Later questions followed from the answer that has just been changed.
  const changed = event.target.closest("[data-question]");
  while (changed?.nextElementSibling.matches("[data-question]")) changed.nextElementSibling.remove();
});

function showQuestion(question) {
  questions.querySelector(`[data-question="${question.dataset.question}"]`)?.remove();
  questions.lastElementChild.before(question);
  questions.hidden = false;
  questions.focus();
}

// A question takes the place of the fault that it would mend.
form.addEventListener("refused", ({ detail: page }) => {
  const question = page.querySelector("[data-question]");
  if (!question) return;
  showQuestion(question);
  page.querySelectorAll(".fault, .notice.problem").forEach((each) => each.remove());
});
