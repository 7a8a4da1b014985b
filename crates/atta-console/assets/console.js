// Keeps a page up to date, and sends its forms to the API. Text from the API is never parsed as HTML.

const PERIOD_MS = 2000;
const SLOW_PERIOD_MS = 10000;
const TRANSCRIPT_CHARACTERS = 2_000_000;

/**
 * Updates `old` in place to match `fresh`, so that the focus, typed text and open sections are kept.
 * @param {Node} old
 * @param {Node} fresh
 */
function morph(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.matches("[data-keep], textarea, select")) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || name === "inert" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  /** @type {(node: Node) => string} */
  const key = (node) => (node instanceof Element ? `${node.nodeName} ${node.id} ${node.getAttribute("action")}` : node.nodeName);
  /** @type {Map<string, ChildNode[]>} */
  const unused = new Map();
  for (const child of [...old.childNodes].reverse()) {
    if (unused.get(key(child))?.push(child) === undefined) unused.set(key(child), [child]);
  }
  const children = [...fresh.childNodes].map((child) => {
    const match = unused.get(key(child))?.pop();
    if (match) morph(match, child);
    return match ?? child;
  });
  for (const child of [...unused.values()].flat()) child.remove();
  let next = old.firstChild;
  for (const child of children) {
    if (child === next) next = child.nextSibling;
    else old.insertBefore(child, next);
  }
}

let etag = "";
let latestRequest = 0;

async function refresh() {
  const own = ++latestRequest;
  const reply = await fetch(location.href, { headers: { "if-none-match": etag } }).catch(() => null);
  const body = (await reply?.text().catch(() => "")) ?? "";
  const text = reply?.ok ? body : "";
  if (own !== latestRequest) return;
  if (reply?.status === 401) location.reload();
  document.getElementById("offline")?.toggleAttribute("hidden", reply?.status === 304 || text !== "");
  const cause = reply?.status === 504 ? new DOMParser().parseFromString(body, "text/html").querySelector("h1")?.textContent : "";
  document.querySelector("#offline span")?.replaceChildren(cause ?? "");
  if (text === "") return;
  etag = reply?.headers.get("etag") ?? "";
  const fresh = new DOMParser().parseFromString(text, "text/html");
  document.title = fresh.title;
  morph(document.body, fresh.body);
}

/** @typedef {{ attempt: number, path: string, role: string | null, text: string }} Chunk */

let cursor = 0;

/** @param {HTMLElement} box */
async function readTranscript(box) {
  const source = new URL(box.dataset.source ?? "", location.href);
  for (let more = true; more; ) {
    source.searchParams.set("after", String(cursor));
    const reply = await fetch(source);
    if (!reply.ok) return;
    /** @type {{ chunks: Chunk[], cursor: number, more: boolean }} */
    const read = await reply.json();
    const atEnd = innerHeight + scrollY >= document.body.scrollHeight - 40 && scrollY > 0;
    for (const chunk of read.chunks) {
      box.querySelector(":scope > p")?.remove();
      let output = document.getElementById(`attempt-${chunk.attempt}`);
      if (!output) {
        const heading = document.createElement("h3");
        heading.textContent = chunk.role ? `${chunk.path}, ${chunk.role}` : chunk.path;
        output = Object.assign(document.createElement("pre"), { id: `attempt-${chunk.attempt}` });
        box.append(heading, output);
      }
      if (/[\u3041-\u30ff]/.test(chunk.text)) output.lang = "ja";
      output.append(chunk.text);
    }
    while ((box.textContent?.length ?? 0) > TRANSCRIPT_CHARACTERS && box.childElementCount > 2) box.firstElementChild?.remove();
    if (atEnd && read.chunks.length > 0) scrollTo(0, document.body.scrollHeight);
    ({ cursor, more } = read);
  }
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 */
async function submitForm(form, button) {
  if (button?.dataset.confirm && !confirm(button.dataset.confirm)) return;
  /** @type {Record<string, unknown>} */
  const body = Object.fromEntries(new FormData(form, button));
  for (const input of form.querySelectorAll("input")) {
    if (input.type === "checkbox") body[input.name] = input.checked;
    if (input.hasAttribute("data-number")) body[input.name] = Number(input.value);
  }
  form.inert = true;
  /** @type {{ id?: string, errors?: { message: string, hint: string }[] }} */
  let answer = {};
  /** @type {string[]} */
  let errors = [];
  const headers = { "content-type": "application/json", prefer: "wait=4" };
  /** @type {Promise<Response> | null} */
  let asked = fetch(form.action, { method: "POST", headers, body: JSON.stringify(body) });
  // A slow action says what it waits for, and where its outcome will be.
  while (asked) {
    /** @type {Response | null} */
    const reply = await asked.catch(() => null);
    answer = (await reply?.json().catch(() => null)) ?? { errors: [{ message: "atta does not answer", hint: "try again" }] };
    errors = (answer.errors ?? []).map(({ message, hint }) => (hint ? `${message}: ${hint}` : message));
    form.querySelector(".error")?.replaceChildren(errors.join("\n"));
    asked = reply?.status === 202 ? fetch(reply.headers.get("location") ?? "") : null;
  }
  if (errors.length === 0 && button?.dataset.then) return location.assign(button.dataset.then.replace("ID", answer.id ?? ""));
  if (errors.length === 0) form.reset();
  await refresh();
  form.inert = false;
  (button?.isConnected ? button : document.querySelector("h1"))?.focus({ preventScroll: true });
}

document.addEventListener("submit", (event) => {
  if (!(event.target instanceof HTMLFormElement && event.target.matches(".act"))) return;
  event.preventDefault();
  void submitForm(event.target, event.submitter);
});

document.addEventListener("change", (event) => {
  if (event.target instanceof HTMLSelectElement && event.target.form?.matches("[data-at-once]")) event.target.form.requestSubmit();
});

document.addEventListener("keydown", (event) => {
  // A Japanese input method also uses Enter, to confirm a conversion.
  if (event.key !== "Enter" || event.isComposing || !(event.ctrlKey || event.metaKey)) return;
  const form = event.target instanceof HTMLTextAreaElement ? event.target.form : null;
  form?.requestSubmit(form.querySelector("button"));
});

const flow = document.querySelector(".flow");
const current = flow?.querySelector(".current");
if (flow && current) flow.scrollLeft = current.getBoundingClientRect().left - flow.clientWidth / 2;

while (document.querySelector("[data-live]")) {
  const box = document.getElementById("transcript");
  if (box && !document.hidden) await readTranscript(box).catch(() => undefined);
  const slow = document.hidden || document.querySelector("[data-slow]");
  await new Promise((wake) => setTimeout(wake, slow ? SLOW_PERIOD_MS : PERIOD_MS));
  await refresh();
}
