// Comforts for every page. Each page works without them.

const all = (selector) => document.querySelectorAll(selector);

for (const time of all("time[datetime]")) {
  const when = new Date(time.dateTime);
  time.textContent = when.toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
}

for (const button of all("[data-print]")) {
  button.hidden = false;
  button.addEventListener("click", () => print());
}

for (const button of all("[data-copy]")) {
  button.hidden = false;
  button.addEventListener("click", async () => {
    const source = document.getElementById(button.dataset.copy);
    const status = button.nextElementSibling;
    try {
      await navigator.clipboard.writeText(source.value);
      status.textContent = "Copied.";
    } catch {
      // Browsers offer the clipboard only over https and on localhost.
      source.closest("details")?.setAttribute("open", "");
      source.select();
      status.textContent = document.execCommand("copy") ? "Copied." : "Selected: copy it with your keyboard.";
    }
  });
}

// A double click would send a form twice. A press that follows a pause or an edit is meant.
for (const form of all("form[method=post]")) {
  let sentAt = -Infinity;
  form.addEventListener("input", () => (sentAt = -Infinity));
  form.addEventListener("submit", (event) => {
    if (event.timeStamp - sentAt < 2000) event.preventDefault();
    else if (!event.defaultPrevented) sentAt = event.timeStamp;
  });
}

// Slow work says that it is under way.
for (const button of all("[data-busy]")) {
  const label = button.textContent;
  button.form.addEventListener("submit", () => Object.assign(button, { disabled: true, textContent: button.dataset.busy }));
  addEventListener("pageshow", () => Object.assign(button, { disabled: false, textContent: label }));
}

// The drafts of draft.js end with an answer, or with signing out.
function forget(change) {
  try {
    change(sessionStorage);
  } catch {
    // Storage can be denied, and then holds nothing.
  }
}
for (const { dataset } of all("[data-answered]")) forget((drafts) => drafts.removeItem(`unanswered:${dataset.answered}`));
for (const form of all("form[action$='/sign-out']")) form.addEventListener("submit", () => forget((drafts) => drafts.clear()));

// In an EHR's frame a draft may be held only in the history, so the way to the form is back.
for (const link of all("a[data-back]")) {
  link.addEventListener("click", (event) => {
    if (document.referrer.split("?")[0] !== link.href) return;
    event.preventDefault();
    history.back();
  });
}

// Back cannot load the reply to a POST, so it gets the page at the same address.
if (all("[data-revisit]").length) history.replaceState(null, "", location.href);

addEventListener("beforeprint", () => all("details[data-prints]").forEach((fold) => (fold.open = true)));

// A page that the Back button brings out of memory could show a patient after signing out.
addEventListener("pageshow", (event) => event.persisted && location.reload());

async function follow(progress) {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, 300));
    const html = await fetch(location.href).then((response) => response.text(), () => null);
    if (html === null) continue;
    const latest = new DOMParser().parseFromString(html, "text/html").querySelector("[data-progress]");
    if (!latest) return location.reload();
    if (latest.innerHTML !== progress.innerHTML) progress.replaceChildren(...latest.childNodes);
  }
}
all("[data-progress]").forEach(follow);
