// DOM construction. Text only ever enters the document as text nodes and attribute values, never as markup.

/** @typedef {Record<string, string | number | boolean | null | undefined>} Attributes */

// Control characters and bidirectional overrides, which would hide or reorder the text around them.
const UNPRINTABLE = /(?!\n)[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

/** Replace each unprintable character with its escape sequence. @param {string} text */
export function escapeUnprintable(text) {
  return text.replace(UNPRINTABLE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** Append `content` to `parent`, flattening arrays and skipping empty values.
 * @param {Element} parent @param {Content} content */
export function appendContent(parent, content) {
  if (Array.isArray(content)) {
    for (const child of content) appendContent(parent, child);
  } else if (content) {
    parent.append(typeof content === "string" ? escapeUnprintable(content) : content);
  }
}

/** @param {Element} parent @param {Content} content */
export function replaceContent(parent, content) {
  parent.replaceChildren();
  appendContent(parent, content);
}

/** @template {Element} T @param {T} element @param {Attributes} attributes @param {Content} content */
function populateElement(element, attributes, content) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value != null) element.setAttribute(name, value === true ? "" : String(value));
  }
  appendContent(element, content);
  return element;
}

/** @template {keyof HTMLElementTagNameMap} T @param {T} tag @param {Attributes} attributes @param {Content[]} content */
export function createElement(tag, attributes = {}, ...content) {
  return populateElement(document.createElement(tag), attributes, content);
}

/** @template {keyof SVGElementTagNameMap} T @param {T} tag @param {Attributes} attributes @param {Content[]} content */
export function createSvgElement(tag, attributes = {}, ...content) {
  return populateElement(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, content);
}

/** @param {Content} label @param {Attributes} attributes @param {() => void} onClick */
export function createButton(label, attributes, onClick) {
  const button = createElement("button", { type: "button", ...attributes }, label);
  button.addEventListener("click", onClick);
  return button;
}

/** Return the element of page.html that has `id`. @param {string} id */
export function getElement(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`page.html has no element with id "${id}"`);
  return element;
}

/** Allow a line break after each separator in `name`, and between the words of a camel case name.
 * @param {string} name */
export function insertBreakOpportunities(name) {
  return name
    .split(/(?<=[/._])|(?<=[a-z]{3})(?=[A-Z])/)
    .map((part, index) => [index > 0 && createElement("wbr"), part]);
}

/** Join the class names that are not empty. @param {(string | false | null | undefined)[]} names */
export function joinClassNames(...names) {
  return names.filter(Boolean).join(" ");
}
