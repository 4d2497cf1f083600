// Offer the chosen file's columns as the outcome's choices.

const form = document.getElementById("upload");
const { file: picker, csrf } = form.elements;
const typed = form.elements.outcome;
const fault = document.getElementById(`${picker.id}-fault`);
const HEAD_BYTES = 2 << 20;

async function columnsOf(blob) {
  const body = new FormData();
  body.set("csrf", csrf.value);
  body.set("file", blob, "table");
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

picker.addEventListener("change", async () => {
  const [file] = picker.files;
  const found = file ? await read(file) : {};
  if (file !== picker.files[0]) return;
  fault.textContent = found.fault ?? "";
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
});
