// Keeps the page up to date: fetches it again, and changes only what differs, so that typing,
// focus and selected text stay as they are. Every link and form also works without this.

const EVERY = 2000; // milliseconds
const PAUSE_IN_TYPING = 150;
const PATIENCE = 10000;

let timer;
let latest = 0; // the number of the only fetch whose result is still wanted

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
    trouble = "The connector does not answer. This is what it last showed.";
  }
  if (own !== latest) return;
  timer = setTimeout(refresh, EVERY);
  tell("offline", trouble);
  if (page) {
    document.title = page.title;
    patch(document.getElementById("live"), page.getElementById("live"));
  }
}

function patch(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  if (old === document.activeElement && old.matches("input, select")) return;
  for (const { name } of [...old.attributes]) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const wanted = [...fresh.childNodes];
  wanted.forEach((node, index) => {
    const twin = node.id && old.children.namedItem(node.id);
    while (twin && old.childNodes[index] !== twin) old.childNodes[index].remove();
    const here = old.childNodes[index];
    if (here?.nodeName === node.nodeName && here.id === node.id) patch(here, node);
    else old.insertBefore(node, here ?? null);
  });
  while (old.childNodes.length > wanted.length) old.lastChild.remove();
}

function tell(id, text) {
  Object.assign(document.getElementById(id), { textContent: text ?? "", hidden: !text });
}

function show(address, delay = 0) {
  history.replaceState(null, "", address);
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
  show(address, PAUSE_IN_TYPING);
}

async function steer(form) {
  try {
    const response = await fetch(form.action, { method: "POST", redirect: "manual" });
    tell("refused", response.status >= 400 ? await response.text() : null);
  } catch {
    tell("refused", "The connector did not answer, so that may not have been done.");
  }
  refresh();
}

document.addEventListener("input", ({ target }) => search(target));
document.addEventListener("submit", (event) => {
  event.preventDefault();
  if (event.target.method === "post") steer(event.target);
});
document.addEventListener("click", (event) => {
  tell("refused", null);
  const link = event.target.closest("a[data-view]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  show(withField(link.href, document.forms.search.q)); // the link may predate the last keystrokes
  if (link.closest("#pages")) document.getElementById("requests").scrollIntoView();
});
document.addEventListener("visibilitychange", refresh);

// The cookie has the token now. Keep it out of the address bar, and of bookmarks.
show(withField(location.href, { name: "token" }), EVERY);
