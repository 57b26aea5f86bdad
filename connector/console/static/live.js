// Keeps the page up to date, and the reader's place in it. Every link and form also works without.

import { patch } from "./patch.js";

const EVERY = 2000; // milliseconds
const PAUSE_IN_TYPING = 150;
const PATIENCE = 10000;
const SECOND_PRESS = 800; // a press sooner than this after another is part of a double click
const GONE =
  "The connector does not answer. This is what it last showed. " +
  "If it is running again, `connector console` prints its link.";

let timer;
let latest = 0; // the number of the only fetch whose result is still wanted
let thenScrollTo; // where the page should stand once it is next patched

async function refresh() {
  clearTimeout(timer);
  if (document.hidden) return;
  const own = ++latest;
  let page, trouble;
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE) });
    const body = await response.text();
    if (response.ok) page = new DOMParser().parseFromString(body, "text/html");
    else trouble = body;
  } catch {
    trouble = GONE;
  }
  if (own !== latest) return;
  timer = setTimeout(refresh, EVERY);
  tell("offline", trouble);
  if (page) showInPlace(page);
}

function showInPlace(page) {
  const focused = document.activeElement;
  const part = focused.closest("section, header");
  const top = thenScrollTo ?? scrollY;
  // If the page became shorter than this, the browser would have to scroll it.
  document.body.style.minHeight = `${Math.floor(top + innerHeight)}px`;
  document.title = page.title;
  patch(document.getElementById("live"), page.getElementById("live"));
  if (thenScrollTo !== undefined) scrollTo(0, top);
  thenScrollTo = undefined;
  // Never to a button: the next key would press it unseen.
  if (!focused.isConnected) part?.querySelector(".rows a")?.focus({ preventScroll: true });
}

function tell(id, text) {
  const parts = (text ?? "").split("`").map((words, index) => {
    if (index % 2 === 0) return words;
    return Object.assign(document.createElement("code"), { textContent: words });
  });
  const alert = document.getElementById(id);
  if (alert.textContent !== (text ?? "").replaceAll("`", "")) alert.replaceChildren(...parts);
  alert.hidden = !text;
}

function refreshIn(delay) {
  latest++;
  clearTimeout(timer);
  timer = setTimeout(refresh, delay);
}

function withField(href, { name, value }) {
  const address = new URL(href);
  if (value) address.searchParams.set(name, value);
  else address.searchParams.delete(name);
  return address;
}

function search(field) {
  const address = withField(location.href, field);
  address.searchParams.delete("before");
  history.replaceState(null, "", address);
  refreshIn(PAUSE_IN_TYPING);
}

function follow(link) {
  const field = document.forms.search?.q; // the link may predate the last keystrokes
  history.pushState(null, "", field ? withField(link.href, field) : link.href);
  if (link.closest("#pages")) {
    thenScrollTo = Math.min(scrollY, document.getElementById("requests").offsetTop);
  }
  refreshIn(0);
}

// Once a button has done its work, its opposite takes its place. So all of them rest for a moment.
async function press(form) {
  if (document.body.classList.contains("resting")) return;
  document.body.classList.add("resting");
  const rested = new Promise((done) => setTimeout(done, SECOND_PRESS));
  try {
    const response = await fetch(form.action, { method: "POST", redirect: "manual" });
    tell("refused", response.status >= 400 ? await response.text() : null);
  } catch {
    tell("refused", "The connector did not answer, so that may not have been done.");
  }
  await Promise.all([refresh(), rested]);
  document.body.classList.remove("resting");
}

function focusOn(id) {
  const element = document.getElementById(id);
  (element?.querySelector("a") ?? element)?.focus({ preventScroll: true });
}

document.addEventListener("input", ({ target }) => search(target));
document.addEventListener("submit", (event) => {
  event.preventDefault();
  if (event.target.method === "post") press(event.target);
});
document.addEventListener("click", (event) => {
  // A double click's second half may land on whatever its first half put there.
  if (event.detail > 1 && event.target.closest("a, button")) return event.preventDefault();
  if (!document.body.classList.contains("resting")) tell("refused", null);
  const link = event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  history.replaceState({ top: scrollY, focus: link.closest("[id]").id }, "");
  if (link.matches("[data-view]")) {
    event.preventDefault();
    follow(link);
  }
});
document.addEventListener("visibilitychange", refresh);
addEventListener("popstate", ({ state }) => {
  document.activeElement.blur(); // or a field would keep its newer words
  focusOn(state?.focus);
  thenScrollTo = state?.top;
  refreshIn(0);
});

// Only once the page is shown: before that, the browser's own jump to a #fragment takes the focus.
const fragment = location.hash.slice(1);
addEventListener("pageshow", ({ persisted }) => {
  if (document.activeElement !== document.body) return;
  focusOn((!persisted && fragment) || history.state?.focus);
});
// The cookie has the token now. Keep it out of the address bar, and of bookmarks.
const address = withField(location.href, { name: "token" });
addEventListener("load", () => history.replaceState(history.state, "", address.href.split("#")[0]));
refreshIn(EVERY);
