// Takes the patient off the screen once the launch has ended, as it does on signing out in another tab.

const form = document.getElementById("close-launch");
const CHECK_EVERY = 30 * 1000;

function forgetDrafts() {
  try {
    // Frames in one tab share their storage, so other launches' drafts stay.
    for (const key of Object.keys(sessionStorage).filter((each) => each.startsWith(`unanswered:${form.dataset.root}/`))) {
      sessionStorage.removeItem(`draft:${sessionStorage.getItem(key)}`);
      sessionStorage.removeItem(key);
    }
  } catch {
    // Storage can be denied, and then holds nothing.
  }
}

async function leaveIfEnded() {
  if (document.hidden) return;
  // A server that is away says nothing of the launch.
  const response = await fetch(`${form.dataset.root}/open`).catch(() => null);
  if (response?.status !== 401) return;
  forgetDrafts();
  location.replace(form.dataset.root);
}

form.addEventListener("submit", forgetDrafts);
document.addEventListener("visibilitychange", leaveIfEnded);
addEventListener("focus", leaveIfEnded);
setInterval(leaveIfEnded, CHECK_EVERY);
