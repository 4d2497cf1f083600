// The dictionary editor: show the fields that suit each binding, and guard unsaved edits.

const form = document.getElementById("dictionary");

for (const binding of form.querySelectorAll(".binding")) {
  const source = binding.querySelector("select");
  const show = () => {
    const kind = source.selectedOptions[0].closest("optgroup") ? "measurement" : source.value;
    for (const part of binding.querySelectorAll("[data-for]")) {
      part.hidden = !part.dataset.for.split(" ").includes(kind) && !part.querySelector("[aria-invalid]");
    }
  };
  source.addEventListener("change", show);
  show();
}

document.getElementById("find")?.addEventListener("keydown", (event) => {
  if (event.key !== "Enter") return;
  event.preventDefault();
  form.requestSubmit(form.querySelector("[value=find]"));
});

let isEdited = "edited" in form.dataset;
form.addEventListener("input", (event) => (isEdited ||= event.target.id !== "find"));
form.addEventListener("submit", () => (isEdited = false));
form.querySelector("[data-discards]").addEventListener("click", () => (isEdited = false));
addEventListener("beforeunload", (event) => isEdited && event.preventDefault());
