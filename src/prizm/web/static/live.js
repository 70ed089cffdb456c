// Keeps the page current, and sends a person's replies.

const POLL_MS = 1000;
// After the buttons have moved, a click that was aimed at the earlier layout must do nothing.
const SETTLE_MS = 700;
const toast = document.getElementById("toast");
let shown = "";
let requests = 0;
let sending = false;
let toastTimer, settleTimer;

// Changes only what differs, which keeps focus, selection, scrolling and what was typed or opened.
function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.isEqualNode(fresh)) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || name === "aria-disabled" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const [before, after] = [keyed(old), keyed(fresh)];
  for (const [key, child] of before) if (!after.has(key)) child.remove();
  let next = old.firstChild;
  for (const [key, child] of after) {
    const kept = before.get(key);
    if (kept) morph(kept, child);
    if (kept && kept === next) next = next.nextSibling;
    else old.insertBefore(kept ?? child, next);
  }
}

function keyed(parent) {
  const children = new Map();
  const counts = {};
  let lastId = "";
  for (const child of parent.childNodes) {
    lastId = child.id || lastId;
    // Text goes with the element before it, so that it never forces that element to move.
    const kind = child.nodeType === Node.TEXT_NODE ? `text ${lastId}` : child.id || child.nodeName;
    counts[kind] = (counts[kind] ?? 0) + 1;
    children.set(`${kind} ${counts[kind]}`, child);
  }
  return children;
}

const buttons = () => [...document.querySelectorAll(".decision button")];
const layout = () => buttons().map((it) => `${it.form.id} ${it.getBoundingClientRect().top}`).join();

function enableButtons(enabled) {
  for (const button of buttons()) button.ariaDisabled = enabled ? null : "true";
}

async function refresh() {
  const request = ++requests;
  const response = await fetch(location.href).catch(() => null);
  const isPage = response?.headers.get("content-type")?.startsWith("text/html");
  const html = isPage ? await response.text().catch(() => "") : "";
  document.getElementById("offline").hidden = Boolean(html);
  if (!html || html === shown || request !== requests || sending) return;
  shown = html;
  const fresh = new DOMParser().parseFromString(html, "text/html");
  const before = layout();
  document.title = fresh.title;
  for (const id of ["header", "main"]) morph(document.getElementById(id), fresh.getElementById(id));
  if (layout() !== before) settle();
}

function settle() {
  enableButtons(false);
  clearTimeout(settleTimer);
  settleTimer = setTimeout(() => enableButtons(!sending), SETTLE_MS);
}

async function keepRefreshing() {
  const started = performance.now();
  if (!sending) await refresh();
  const pause = document.hidden ? 10 * POLL_MS : POLL_MS;
  setTimeout(keepRefreshing, Math.max(pause, 3 * (performance.now() - started)));
}

function tell(text, ok) {
  toast.textContent = text;
  toast.classList.toggle("failed", !ok);
  clearTimeout(toastTimer);
  if (ok) toastTimer = setTimeout(() => (toast.textContent = ""), 8000);
}

// A key goes to what has the focus, wherever that has moved, so only a pointer is held back.
document.addEventListener("click", (event) => {
  if (event.detail > 0 && event.target.ariaDisabled) event.preventDefault();
});

document.addEventListener("submit", async (event) => {
  const { target: form, submitter: button } = event;
  if (!form.matches(".decision")) return;
  event.preventDefault();
  const reply = { ...Object.fromEntries(new FormData(form)), action: button.value };
  const unsent = reply.text?.trim() && reply.action !== "answer";
  const doubt = unsent ? `“${button.textContent}” does not send what you typed. Go on?` : "";
  const question = button.dataset.confirm ?? doubt;
  if (sending || (question && !confirm(question))) return;
  sending = true;
  enableButtons(false);
  try {
    const response = await fetch(form.action, { method: "POST", body: JSON.stringify(reply) });
    const typed = !response.ok && reply.text ? `\nYou wrote: ${reply.text}` : "";
    tell((await response.text()) + typed, response.ok);
  } catch {
    tell("The dashboard did not answer. See `prizm status` before you try again.", false);
  }
  sending = false;
  await refresh();
  settle();
});

document.addEventListener("keydown", ({ key, ctrlKey, metaKey, target }) => {
  if (key === "Escape") toast.textContent = "";
  if (key === "Enter" && (ctrlKey || metaKey) && target.matches("textarea")) {
    target.form.querySelector("button[value=answer]").click();
  }
});
document.addEventListener("visibilitychange", () => document.hidden || refresh());
toast.addEventListener("click", () => getSelection().isCollapsed && (toast.textContent = ""));
setTimeout(keepRefreshing, POLL_MS);
