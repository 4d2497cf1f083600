// Sends a form that holds files, and shows how far that has got. A page that the server sent back could not
// keep the files chosen, so a refusal is passed to the form as the event `refused`, with that page.

const form = document.querySelector("form:has([data-sending])");
const panel = form.querySelector("[data-sending]");
const [bar, words, cancel] = ["progress", "[role=status]", "button"].map((part) => panel.querySelector(part));
const labels = new Map([...form.querySelectorAll("[data-busy]")].map((button) => [button, button.textContent]));
const parsed = (html) => new DOMParser().parseFromString(html, "text/html");

function show(text, share) {
  panel.hidden = false;
  if (words.textContent !== text) words.textContent = text;
  if (share) bar.value = share;
  else bar.removeAttribute("value");
}

// The page that came back and its address, "cancelled", or null. Only XMLHttpRequest tells how much has gone.
function send() {
  const request = new XMLHttpRequest();
  request.upload.onprogress = ({ loaded, total }) =>
    loaded < total ? show(`Sending: ${10 * Math.floor((10 * loaded) / total)}%`, loaded / total) : show("Reading…");
  request.upload.onload = () => (cancel.hidden = true);
  cancel.hidden = false;
  cancel.onclick = () => request.abort();
  return new Promise((resolve) => {
    request.onload = () => resolve({ page: parsed(request.responseText), url: request.responseURL });
    request.onabort = () => resolve("cancelled");
    request.onerror = () => resolve(null);
    request.open("POST", form.action);
    request.send(new FormData(form));
  });
}

// The job's page, once its events have been read.
async function untilRead({ page, url }) {
  const body = new URLSearchParams({ csrf: form.elements.csrf.value });
  cancel.onclick = () => fetch(`${url}/cancel`, { method: "POST", body });
  for (let reading; (reading = page.querySelector("[data-reading]")); ) {
    cancel.hidden = false;
    show(reading.textContent.trim(), reading.parentElement.previousElementSibling.value);
    await new Promise((resolve) => setTimeout(resolve, 300));
    page = await fetch(url).then((response) => response.text()).then(parsed, () => page);
  }
  return page;
}

function showFaults(page) {
  for (const line of form.querySelectorAll(".fault")) {
    line.textContent = page.getElementById(line.id)?.textContent ?? "";
    const control = document.getElementById(line.id.replace(/-fault$/, ""));
    if (line.textContent) {
      control.setAttribute("aria-invalid", "true");
      line.closest("details")?.setAttribute("open", "");
    } else control.removeAttribute("aria-invalid");
  }
  const notice = page.querySelector(".notice.problem");
  document.querySelector(".notice.problem")?.remove();
  if (!notice) return;
  form.parentElement.before(notice);
  notice.focus();
}

let isSending = false;
form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (isSending) return;
  isSending = true;
  const answer = await send();
  if (!answer) return form.submit();
  if (answer !== "cancelled") {
    const page = await untilRead(answer);
    // Any other answer, such as a request to sign in, is a page of its own.
    if (!page.querySelector("[data-sending]")) return answer.url === form.action ? form.submit() : location.assign(answer.url);
    form.dispatchEvent(new CustomEvent("refused", { detail: page }));
    showFaults(page);
  }
  panel.hidden = true;
  for (const [button, label] of labels) Object.assign(button, { disabled: false, textContent: label });
  isSending = false;
});
