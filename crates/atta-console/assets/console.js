// Keeps a page up to date, and sends its forms to the API. Text from the API is never parsed as HTML.

const PERIOD_MS = 2000;
const SLOW_PERIOD_MS = 10000;
const TRANSCRIPT_CHARACTERS = 2_000_000;
// A button that has just come under the pointer takes no click for this long.
const SETTLE_MS = 1000;
// The page has these in its own language.
const WORDS = document.body.dataset;
const COLOUR_CODES = new RegExp(`${String.fromCharCode(27)}\\[[0-9;?]*[A-Za-z]`, "g");

/**
 * Says whether the node has text that a person has typed and not sent.
 * @param {ParentNode} node
 */
function hasTyped(node) {
  const fields = [...node.querySelectorAll(".act textarea, .act input:not([type])")];
  return fields.some((field) => (field instanceof HTMLTextAreaElement || field instanceof HTMLInputElement) && field.value !== field.defaultValue);
}

/**
 * Keeps an element that has left the page, if its text or the refusal of its action would be lost with it.
 * @param {ChildNode} node
 */
function retire(node) {
  if (!(node instanceof Element && (hasTyped(node) || node.querySelector(".error[data-refused]")))) return false;
  if (node.matches(".gone, [inert]") || node.querySelector("form[inert]")) return true;
  node.classList.add("gone");
  for (const button of node.querySelectorAll("button")) button.disabled = true;
  const notice = Object.assign(document.createElement("p"), { className: "notice", role: "alert" });
  const dismiss = Object.assign(document.createElement("button"), { type: "button", textContent: WORDS.dismiss });
  dismiss.addEventListener("click", () => node.remove());
  notice.append(`${hasTyped(node) ? WORDS.unsent : WORDS.closed} `, dismiss);
  node.append(notice);
  return true;
}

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
  if (old.matches("[data-keep], textarea, select, .gone")) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (["open", "inert", "data-settling"].includes(name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  /** @type {(node: Node) => string} */
  const key = (node) => (node instanceof Element ? `${node.nodeName} ${node.getAttribute("id")} ${node.getAttribute("action")}` : node.nodeName);
  /** @type {Map<string, ChildNode[]>} */
  const unused = new Map();
  for (const child of [...old.childNodes].reverse()) {
    const own = child instanceof Element && child.matches(".gone") ? "" : key(child);
    if (unused.get(own)?.push(child) === undefined) unused.set(own, [child]);
  }
  const children = [...fresh.childNodes].map((child) => {
    const match = unused.get(key(child))?.pop();
    if (match) morph(match, child);
    return match ?? child;
  });
  const left = new Set([...unused.values()].flat());
  for (const child of left) if (!retire(child)) child.remove();
  let next = old.firstChild;
  for (const child of children) {
    while (next && left.has(next)) next = next.nextSibling;
    if (child === next) next = child.nextSibling;
    else old.insertBefore(child, next);
  }
}

let pointer = { clientX: -1, clientY: -1 };
for (const kind of /** @type {const} */ (["pointermove", "pointerdown"])) {
  document.addEventListener(kind, ({ clientX, clientY }) => (pointer = { clientX, clientY }));
}

function buttonUnderPointer() {
  return document.elementFromPoint(pointer.clientX, pointer.clientY)?.closest(".act button");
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
  const before = buttonUnderPointer();
  morph(document.body, fresh.body);
  const after = buttonUnderPointer();
  if (after && after !== before) {
    after.toggleAttribute("data-settling", true);
    setTimeout(() => after.removeAttribute("data-settling"), SETTLE_MS);
  }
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
      output.append(chunk.text.replace(COLOUR_CODES, ""));
    }
    while ((box.textContent?.length ?? 0) > TRANSCRIPT_CHARACTERS && box.childElementCount > 2) {
      box.firstElementChild?.remove();
      box.dataset.cut = WORDS.cut;
    }
    if (atEnd && read.chunks.length > 0) scrollTo(0, document.body.scrollHeight);
    ({ cursor, more } = read);
  }
}

/**
 * An action keeps its key until it succeeds, so that the API acts once if a reply is lost.
 * @type {Map<string, string>}
 */
const keys = new Map();

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 */
async function submitForm(form, button) {
  /** @type {Record<string, unknown>} */
  const body = Object.fromEntries(new FormData(form, button));
  for (const input of form.querySelectorAll("input")) {
    if (input.type === "checkbox") body[input.name] = input.checked;
    if (input.hasAttribute("data-number")) body[input.name] = Number(input.value);
  }
  for (const area of form.querySelectorAll("textarea")) {
    if (area.hasAttribute("data-if-changed") && area.value === area.defaultValue) delete body[area.name];
  }
  // The values are read first, because they are what the person has seen.
  const [url, json] = [button?.getAttribute("formaction") ?? form.getAttribute("action") ?? "", JSON.stringify(body)];
  if (button?.dataset.confirm && !confirm(button.dataset.confirm)) return;
  const key = keys.get(url + json) ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
  keys.set(url + json, key);
  form.inert = true;
  /** @type {{ id?: string, errors?: { message: string, hint: string }[] }} */
  let answer = {};
  /** @type {string[]} */
  let errors = [];
  const headers = { "content-type": "application/json", prefer: "wait=4", "idempotency-key": key };
  /** @type {Promise<Response> | null} */
  let asked = fetch(url, { method: "POST", headers, body: json });
  // A slow action says what it waits for, and where its outcome will be.
  while (asked) {
    /** @type {Response | null} */
    const reply = await asked.catch(() => null);
    answer = (await reply?.json().catch(() => null)) ?? { errors: [{ message: WORDS.noReply, hint: "" }] };
    errors = (answer.errors ?? []).map(({ message, hint }) => (hint ? `${message}: ${hint}` : message));
    form.querySelector(".error")?.replaceChildren(errors.join("\n"));
    form.querySelector(".error")?.toggleAttribute("data-refused", reply?.status === 400);
    asked = reply?.status === 202 ? fetch(reply.headers.get("location") ?? "") : null;
  }
  if (errors.length === 0) {
    keys.delete(url + json);
    form.reset();
    if (button?.dataset.then) return location.assign(button.dataset.then.replace("ID", answer.id ?? ""));
  } else {
    form.inert = false;
  }
  // A page that has not changed since the last look may still have this form to remove.
  etag = "";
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
  const buttons = [...(form?.querySelectorAll("button") ?? [])];
  form?.requestSubmit(buttons.find((button) => button.matches("[data-for-text]")) ?? buttons[0]);
});

// Enter in a one-line field would press the first button, which may not be the one that the person means.
document.addEventListener("keydown", (event) => {
  const form = event.target instanceof HTMLInputElement ? event.target.form : null;
  if (event.key === "Enter" && form?.matches(".act") && form.querySelectorAll("button").length > 1) event.preventDefault();
});

// A click on a line of the diff makes the revision about that line.
document.addEventListener("click", (event) => {
  const line = event.target instanceof HTMLElement && getSelection()?.isCollapsed ? event.target.closest("[data-line]") : null;
  const at = document.querySelector("input[name=at]");
  if (!(line instanceof HTMLElement && at instanceof HTMLInputElement)) return;
  at.value = `${line.parentElement?.dataset.file}:${line.dataset.line}`;
  at.form?.querySelector("textarea")?.focus();
});

document.addEventListener("click", (event) => {
  if (!(event.target instanceof HTMLElement && event.target.dataset.language)) return;
  document.cookie = `atta-language=${event.target.dataset.language}; path=/; max-age=31536000; samesite=lax`;
  location.reload();
});

addEventListener("beforeunload", (event) => {
  if (hasTyped(document)) event.preventDefault();
});

// A browser's Back restores what was chosen last, and not what the page shows.
addEventListener("pageshow", () => {
  for (const form of document.forms) if (form.matches("[data-at-once]")) form.reset();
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
