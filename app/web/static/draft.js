// Keeps the typed patient through Back, a look at another page and a new sign-in.
// Values live in sessionStorage, which ends with the tab. page.js empties it on signing out.

const form = document.getElementById("patient");
const address = new URL(form.action).pathname;
// Names the draft that no answer has come from yet.
const UNANSWERED = `unanswered:${address}`;
const LONGEST_IDLE = 60 * 60 * 1000;

const isKept = (name) => name.startsWith("value:") || name === "reference" || name === "model";
const read = (id) => JSON.parse(sessionStorage.getItem(`draft:${id}`));

// Whoever comes from the list of models or from an answer has another patient, unless they had to sign in.
function isResumed(draft) {
  const from = document.referrer && new URL(document.referrer);
  const isFromList = from.origin === location.origin && /^\/(predictions.*)?$/.test(from.pathname);
  const isSameSession = draft.session === form.dataset.session;
  return Date.now() - draft.at < LONGEST_IDLE && !(isFromList && isSameSession);
}

function save(id) {
  const values = [...new FormData(form)].filter(([name, value]) => isKept(name) && value);
  const draft = { values, user: form.dataset.user, session: form.dataset.session, at: Date.now() };
  sessionStorage.setItem(`draft:${id}`, JSON.stringify(draft));
  sessionStorage.setItem(UNANSWERED, id);
}

async function restore(values) {
  const absent = values.filter(([name]) => name.startsWith("value:") && !form.elements.namedItem(name));
  if (absent.length) {
    const body = new URLSearchParams([["csrf", form.elements.csrf.value], ...absent]);
    const response = await fetch(`${form.action}/fields`, { method: "POST", body });
    if (response.ok) document.getElementById("fields").insertAdjacentHTML("beforeend", await response.text());
  }
  const typed = new Map(values);
  for (const control of form.elements) {
    if (!isKept(control.name ?? "")) continue;
    const value = typed.get(control.name) ?? "";
    if (control.type === "radio") control.checked = control.value === value;
    else control.value = value;
    if (value && control.closest("#more")) document.getElementById("fields").append(control.closest(".variable"));
  }
  form.dispatchEvent(new Event("restored"));
}

async function start() {
  // Each entry in the history has a draft of its own, so Back never shows a later patient.
  const own = history.state?.draft;
  let draft = read(own ?? sessionStorage.getItem(UNANSWERED));
  if (draft && draft.user !== form.dataset.user) {
    sessionStorage.clear();
    draft = null;
  }
  if (draft && !own && ("filled" in form.dataset || !isResumed(draft))) draft = null;
  const id = own ?? crypto.getRandomValues(new Uint32Array(2)).join("-");
  // This also turns a form that was shown again after a POST into an entry that Back can load.
  history.replaceState({ draft: id }, "", location.href);
  if (draft) await restore(draft.values);
  document.getElementById("kept").hidden = Boolean(own) || !(draft?.values.length > 1);
  if (!own) save(id);
  form.addEventListener("input", () => save(id));
  form.addEventListener("submit", () => save(id));
  for (const link of document.querySelectorAll("[data-clear]")) {
    link.addEventListener("click", () => {
      sessionStorage.removeItem(`draft:${id}`);
      sessionStorage.removeItem(UNANSWERED);
    });
  }
}

// A browser may deny storage to a page in another site's frame. The form then works without a draft.
start().catch((error) => {
  if (error.name !== "SecurityError") throw error;
});
