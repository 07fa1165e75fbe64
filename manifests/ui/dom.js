// Builds the page from nodes. No text is ever parsed as HTML, so whatever a task or an agent says stays text.

import morphdom from "./vendor/morphdom.js";

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | (Leaf | Leaf[])[]} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes */

/** @type {WeakMap<EventTarget, Attributes>} What each element was last drawn with, so that a kept one gets the new listeners. */
const drawn = new WeakMap();

/** @param {Event} event */
function hear(event) {
  const listener = event.currentTarget && drawn.get(event.currentTarget)?.[event.type];
  if (typeof listener === "function") listener(event);
}

/**
 * @param {Element} element
 * @param {Attributes} attributes
 */
function listen(element, attributes) {
  drawn.set(element, attributes);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, hear);
  }
}

/**
 * @template {Element} T
 * @param {T} element
 * @param {Attributes} attributes A function is a listener, under its event's name.
 * @param {Child[]} children
 * @returns {T}
 */
function fill(element, attributes, children) {
  listen(element, attributes);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value !== "function" && value !== false && value !== null && value !== undefined) {
      element.setAttribute(name, value === true ? "" : String(value));
    }
  }
  for (const child of children.flat(2)) {
    if (child || child === 0) element.append(typeof child === "number" ? String(child) : child);
  }
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Attributes} [attributes]
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[K]}
 */
export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Makes `parent` hold `children`. The elements that it has are kept, so that no click or focus is lost. One with a `data-key`
 * is matched by that.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function show(parent, ...children) {
  morphdom(parent, html("div", {}, ...children), {
    childrenOnly: true,
    getNodeKey: (/** @type {Node} */ node) => (node instanceof Element && node.getAttribute("data-key")) || undefined,
    onBeforeElUpdated: (/** @type {Element} */ kept, /** @type {Element} */ next) => {
      listen(kept, drawn.get(next) ?? {});
      if (kept instanceof HTMLDetailsElement) next.toggleAttribute("open", kept.open);
      return true;
    },
  });
}

/**
 * Code, as the server has split it for colouring.
 * @param {[string, string][]} spans
 */
export function tokens(spans) {
  return spans.map(([kind, text]) => (kind ? html("span", { class: `token-${kind}` }, text) : text));
}

/**
 * A patch as git prints it.
 * @param {string} text
 */
export function patch(text) {
  const look = (/** @type {string} */ line) => ({ "+": "added", "-": "removed", " ": "" })[line[0]] ?? "dim";
  return html("pre", { class: "awaited", tabindex: 0 }, text.split(/^/m).map((line) => html("span", { class: look(line) }, line)));
}

/**
 * A message of trellis's, with what it has in backticks as code.
 * @param {string} message
 */
export function sentence(message) {
  return withCode(message.replace(/^[a-z](?=[a-z]* [a-z`])/, (first) => first.toUpperCase()));
}

/**
 * The same for words that may begin with the name of a file.
 * @param {string} message
 */
export function withCode(message) {
  const pieces = message.split(/`([^`\n]+)`/);
  return pieces.map((piece, index) => (index % 2 ? html("code", {}, piece) : piece));
}

/**
 * @param {string} tone
 * @param {string} words
 */
export function badge(tone, words) {
  return html("span", { class: `badge ${tone}` }, words);
}

/**
 * @param {string} title
 * @param {Child[]} children
 */
export function card(title, ...children) {
  return html("section", { class: "card" }, html("h2", {}, title), ...children);
}

/**
 * @param {string} title
 * @param {string} words
 * @param {Child[]} children
 */
export function empty(title, words, ...children) {
  return html("div", { class: "card empty" }, html("h2", {}, title), html("p", { class: "lines" }, sentence(words)), ...children);
}

/**
 * @param {unknown} error
 * @param {() => unknown} retry
 */
export function failure(error, retry) {
  const box = empty("This could not be loaded", messageOf(error), html("button", { click: retry }, "Try again"));
  box.setAttribute("role", "alert");
  return box;
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/**
 * A link that leaves the page. Anything but a web address is only shown.
 * @param {string} address
 * @param {Child[]} children
 */
export function outsideLink(address, ...children) {
  if (!/^https?:\/\//i.test(address)) return html("span", {}, ...children);
  return html("a", { href: address, target: "_blank", rel: "noopener noreferrer" }, ...children);
}

/**
 * Buttons of which one is pressed.
 * @param {string} name
 * @param {[string, string][]} choices Each value with its label.
 * @param {string} chosen
 * @param {(value: string) => unknown} choose
 */
export function chips(name, choices, chosen, choose) {
  const buttons = choices.map(([value, label]) =>
    html("button", { "aria-pressed": String(value === chosen), "data-key": name + value, click: () => choose(value) }, label),
  );
  return html("div", { class: "buttons chips", role: "group", "aria-label": name }, buttons);
}

/**
 * @param {string} words
 * @param {boolean} isGood Bad news stays until it is dismissed.
 */
export function toast(words, isGood) {
  /** @type {HTMLButtonElement} */
  const close = html("button", { class: "quiet", "aria-label": "Dismiss", click: () => note.remove() }, "×");
  const note = html("div", { class: `callout ${isGood ? "good" : "bad"}` }, html("span", { class: "lines" }, words), close);
  byId("toasts").append(note);
  if (isGood) setTimeout(() => note.remove(), 6000);
}

/**
 * Markdown, as the server has parsed it.
 * @param {import("./api.js").Markdown[]} nodes
 * @returns {Leaf[]}
 */
export function prose(nodes) {
  return nodes.map((node) => {
    if (typeof node === "string") return node;
    if (node.tag === "a") return outsideLink(node.href ?? "", prose(node.children));
    const hasBox = node.tag === "li" && /^[☐☑]/.test(String(node.children[0]));
    return html(node.tag, { class: hasBox && "checklist", start: node.start }, prose(node.children));
  });
}
