// @ts-check
// Keeps a page current by patching it in place, so that scroll, focus, selection and typed text stay as they are.
// It also carries scroll, focus and typed text across a button's round trip. Every page works without it.
"use strict";

const REFRESH_MS = 3000;
const HIDDEN_REFRESH_MS = 30000;
const SAID_MS = 6000;
/** A page that is still here after this long is not being left: its loading was stopped. */
const BUSY_MS = 60000;

const clock = new Intl.DateTimeFormat(undefined, {
  month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23",
});

/**
 * Shows times in the reader's zone, and sets `commands` in code type. It only ever makes text nodes of text.
 * @param {Document} page
 * @returns {void}
 */
function dress(page) {
  for (const time of page.querySelectorAll("time.clock")) {
    time.textContent = clock.format(new Date(time.getAttribute("datetime") ?? ""));
  }
  for (const words of page.querySelectorAll(".words, .sentence")) {
    const parts = (words.textContent ?? "").split(/(`[^`]+`|\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ)/);
    words.replaceChildren(...parts.map((part, index) => (index % 2 ? marked(page, part) : part)));
  }
}

/**
 * @param {Document} page
 * @param {string} text A command in backticks, or what looks like a time.
 * @returns {HTMLElement | string}
 */
function marked(page, text) {
  if (text.startsWith("`")) return Object.assign(page.createElement("code"), { textContent: text.slice(1, -1) });
  const time = Date.parse(text);
  if (Number.isNaN(time)) return text;
  return Object.assign(page.createElement("time"), { textContent: clock.format(time), title: text });
}

/**
 * @param {Node} node
 * @returns {string} What a node must share with another to be turned into it.
 */
function identity(node) {
  return node instanceof Element ? `${node.nodeName}#${node.getAttribute("id") ?? ""}` : node.nodeName;
}

/**
 * Makes `shown` equal to `fresh`. A field's value is not an attribute, so what was typed is left alone.
 * @param {Node} shown
 * @param {Node} fresh
 * @returns {void}
 */
function patch(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (!(shown instanceof Element && fresh instanceof Element)) {
    shown.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of shown.getAttributeNames()) {
    // Without its `tabindex`, a section would lose the focus that it was given.
    if (!fresh.hasAttribute(name) && name !== "tabindex") shown.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
  patchChildren(shown, fresh);
}

/**
 * @param {Element} shown
 * @param {Element} fresh
 * @returns {void}
 */
function patchChildren(shown, fresh) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const child of shown.childNodes) {
    const alike = spare.get(identity(child));
    if (alike) alike.push(child);
    else spare.set(identity(child), [child]);
  }
  const wanted = [...fresh.childNodes].map((child) => {
    const kept = spare.get(identity(child))?.shift();
    if (kept) patch(kept, child);
    return kept ?? child;
  });
  for (const child of [...spare.values()].flat()) {
    if (!(child instanceof Element && [...child.querySelectorAll("textarea")].some((box) => box.value))) child.remove();
  }
  // Moving an element takes its focus away, so the others move around the one that has it.
  let next = shown.firstChild;
  for (const child of wanted) {
    if (child === next || child.contains(document.activeElement)) next = child.nextSibling;
    else shown.insertBefore(child, next);
  }
}

/**
 * @param {string} problem Empty when the page is current.
 * @returns {void}
 */
function warn(problem) {
  const stale = document.getElementById("stale");
  if (stale) Object.assign(stale, { hidden: !problem, textContent: `This page is out of date: ${problem}.` });
}

/**
 * @param {HTMLElement} shown
 * @param {string} address
 * @returns {Promise<void>}
 */
async function refresh(shown, address) {
  // A row must not move out from under a press, nor what the action said be fetched by the page that is being left.
  const pressed = () => shown.querySelector("button:active, button[aria-busy]");
  if (pressed()) return;
  try {
    const response = await fetch(address, { signal: AbortSignal.timeout(20000) });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const fresh = page.getElementById("page");
    if (!response.ok || !fresh) {
      return warn(response.status === 401 ? "you are signed out" : "reload it to see what went wrong");
    }
    if (pressed()) return;
    dress(page);
    patch(shown, fresh);
    document.title = page.title;
    warn("");
  } catch {
    if (!pressed()) warn("the server does not answer");
  }
}

/**
 * @param {HTMLElement} shown
 * @param {string} address
 * @returns {Promise<never>}
 */
async function keepCurrent(shown, address) {
  /** @type {(value?: unknown) => void} */
  let wake = () => {};
  document.addEventListener("visibilitychange", () => document.hidden || wake());
  for (;;) {
    await new Promise((resolve) => setTimeout((wake = resolve), document.hidden ? HIDDEN_REFRESH_MS : REFRESH_MS));
    await refresh(shown, address);
  }
}

/**
 * @param {(form: HTMLFormElement, button: HTMLElement, event: SubmitEvent) => void} listener
 * @returns {void}
 */
function onPost(listener) {
  document.addEventListener("submit", (event) => {
    const { target, submitter, defaultPrevented } = event;
    if (target instanceof HTMLFormElement && target.method === "post" && submitter && !defaultPrevented) {
      listener(target, submitter, event);
    }
  });
}

/**
 * @param {string} key
 * @returns {string | null} What an earlier page left under that key, which is there only once.
 */
function take(key) {
  const value = sessionStorage.getItem(key);
  sessionStorage.removeItem(key);
  return value;
}

/**
 * A pressed button shows that it is busy, and its form is not sent again meanwhile.
 * @returns {void}
 */
function showBusy() {
  const rest = () => document.querySelectorAll("[aria-busy]").forEach((busy) => busy.removeAttribute("aria-busy"));
  addEventListener("pageshow", ({ persisted }) => persisted && rest());
  onPost((form, button, event) => {
    if (form.hasAttribute("aria-busy")) return event.preventDefault();
    for (const busy of [form, button]) busy.setAttribute("aria-busy", "true");
    setTimeout(rest, BUSY_MS);
  });
}

/**
 * A question with no choice made needs words. The browser says so before the form is sent, so no choice is lost.
 * @returns {void}
 */
function requireAnswers() {
  document.addEventListener("click", () => {
    for (const question of document.querySelectorAll(".request fieldset")) {
      question.querySelector("textarea")?.toggleAttribute("required", !question.querySelector(":checked"));
    }
  });
}

/**
 * What is typed into a box stays there, wherever the reader goes, until an action that took it along has succeeded.
 * @param {boolean} succeeded Whether one has led to this page.
 * @returns {void}
 */
function keepDrafts(succeeded) {
  const sent = take("sent");
  if (sent && succeeded) take(`draft ${sent}`);
  for (const box of document.querySelectorAll("textarea")) {
    // Once it has been assigned, a value no longer follows the markup that refreshing patches.
    box.value = box.value || (sessionStorage.getItem(`draft ${box.id}`) ?? "");
  }
  document.addEventListener("input", ({ target }) => {
    if (target instanceof HTMLTextAreaElement && target.id) sessionStorage.setItem(`draft ${target.id}`, target.value);
  });
  onPost((form) => {
    const field = form.querySelector("textarea, [data-draft]");
    sessionStorage.setItem("sent", field?.getAttribute("data-draft") ?? field?.id ?? "");
  });
}

/**
 * A button leads back to the page it is on, which should then be where it was. The focus goes to the button that has
 * taken its place, or if its row is gone, to the nearest thing around it: never to another row's button.
 * @param {string} address
 * @returns {void}
 */
function keepPlace(address) {
  /** @type {{ top: number, around: string[] } | null} */
  const place = JSON.parse(take(`place ${address}`) ?? "null");
  if (place) {
    scrollTo(0, place.top);
    const nearest = place.around.map((id) => document.getElementById(id)).find(Boolean);
    const button = nearest?.id === place.around[0] ? nearest?.querySelector("button") : null;
    if (nearest && !button) nearest.tabIndex = -1;
    (button ?? nearest)?.focus({ preventScroll: true });
  }
  onPost((_, button) => {
    /** @type {string[]} */
    const around = [];
    for (let part = button.parentElement; part; part = part.parentElement) {
      const id = part.getAttribute("id");
      if (id) around.push(id);
    }
    sessionStorage.setItem(`place ${address}`, JSON.stringify({ top: scrollY, around }));
  });
}

dress(document);
const said = document.getElementById("said");
setTimeout(() => said?.remove(), SAID_MS);
showBusy();
requireAnswers();
const root = document.getElementById("page");
// The click that a settling page does not take must not take the focus away either.
addEventListener("mousedown", (event) => root?.getAnimations().length && event.preventDefault());
if (root?.dataset.refresh) {
  // A page that answers a POST would be posted again by a reload.
  history.replaceState(null, "", root.dataset.refresh + location.hash);
  keepCurrent(root, root.dataset.refresh);
  keepPlace(root.dataset.refresh);
}
keepDrafts(said !== null);
