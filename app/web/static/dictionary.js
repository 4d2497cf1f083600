// The dictionary editor: show the fields that suit each binding, pick codes, and guard unsaved edits.

const form = document.getElementById("dictionary");

// A browser cannot go Back to the answer to a POST. So `remember` makes each history entry a GET that
// holds the form's fields, and on return they are sent again, to be shown and not saved.
async function restore(fields) {
  const body = new URLSearchParams([...fields, ["csrf", form.elements.csrf.value], ["move", "show"]]);
  form.inert = true;
  const html = await fetch(form.action, { method: "POST", body }).then((answer) => answer.text(), () => "");
  form.inert = false;
  const edited = new DOMParser().parseFromString(html, "text/html").getElementById("dictionary");
  if (!edited) return;
  form.replaceChildren(...edited.children);
  Object.assign(form.dataset, edited.dataset);
}

if (!("posted" in form.dataset) && history.state?.fields) await restore(history.state.fields);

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

// Enter would save the form. In these boxes it does what the box is for.
function onEnter(box, act) {
  box?.addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    act();
  });
}

onEnter(document.getElementById("find"), () => form.requestSubmit(form.querySelector("button[value=find]")));
onEnter(form.elements.new_name, () => form.requestSubmit(form.querySelector("button[value=add]")));

for (const picker of form.querySelectorAll("[list=codes]")) {
  const codes = picker.closest(".definition").querySelector("textarea");
  const pick = () => {
    codes.value = `${codes.value.trim()}\n${picker.value.trim()}`.trim();
    picker.value = "";
  };
  picker.addEventListener("change", pick);
  onEnter(picker, pick);
}

// An old preview must never stand beside a new definition.
form.addEventListener("input", ({ target }) => {
  if (target.matches("#find, [name=new_name]")) return;
  for (const preview of form.querySelectorAll(".previewed")) preview.classList.add("outdated");
});

let isEdited = "edited" in form.dataset;
form.addEventListener("input", (event) => (isEdited ||= event.target.id !== "find"));
form.addEventListener("submit", () => {
  remember();
  isEdited = false;
});
form.querySelector("[data-discards]").addEventListener("click", () => {
  history.replaceState(null, "", location.href);
  isEdited = false;
});
addEventListener("beforeunload", (event) => {
  if (!isEdited) return;
  remember();
  event.preventDefault();
});

function remember() {
  const fields = [...new FormData(form)].filter(([name]) => !["csrf", "form_id", "new_name"].includes(name));
  history.replaceState({ fields: isEdited ? fields : null }, "", location.href);
}
if ("posted" in form.dataset) remember();
