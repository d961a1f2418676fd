// @ts-check
// Keeps a page current by patching it in place, so that scroll, focus, selection and typed text stay as they are.
// Every page works without it.
"use strict";

const REFRESH_MS = 3000;
const HIDDEN_REFRESH_MS = 30000;
const SAID_MS = 6000;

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
    if (!fresh.hasAttribute(name)) shown.removeAttribute(name);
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
  for (const child of [...spare.values()].flat()) child.remove();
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
  try {
    const response = await fetch(address, { signal: AbortSignal.timeout(20000) });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const fresh = page.getElementById("page");
    if (!response.ok || !fresh) {
      return warn(response.status === 401 ? "you are signed out" : "reload it to see what went wrong");
    }
    // A row must not move out from under a press.
    if (shown.querySelector("button:active")) return;
    dress(page);
    patch(shown, fresh);
    document.title = page.title;
    warn("");
  } catch {
    warn("the server does not answer");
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
 * A button leads back to the page it is on, which should then be where it was.
 * @param {string} address
 * @returns {void}
 */
function keepPlace(address) {
  const key = `scroll ${address}`;
  const place = sessionStorage.getItem(key);
  sessionStorage.removeItem(key);
  if (place) scrollTo(0, Number(place));
  document.addEventListener("submit", ({ target }) => {
    if (target instanceof HTMLFormElement && target.method === "post") sessionStorage.setItem(key, String(scrollY));
  });
}

dress(document);
setTimeout(() => document.getElementById("said")?.remove(), SAID_MS);
const root = document.getElementById("page");
if (root?.dataset.refresh) {
  keepCurrent(root, root.dataset.refresh);
  keepPlace(root.dataset.refresh);
}
