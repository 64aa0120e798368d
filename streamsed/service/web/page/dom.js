// Small helpers. Whatever comes from the server goes into the page as text, never as markup.

export const find = (selector, within = document) => within.querySelector(selector);
export const fromTemplate = (id) => find(`template#${id}`).content.firstElementChild.cloneNode(true);
export const spoken = (label) => label.replaceAll("_", " ");
export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** Writes each text into the element that its selector finds. */
export function write(within, texts) {
  for (const [selector, text] of Object.entries(texts)) {
    const element = find(selector, within);
    if (element.textContent !== text) element.textContent = text;
  }
}

/** Gives a select these options, after any that the markup has, and keeps its choice. */
export function setOptions(select, values, textOf = (value) => value) {
  const chosen = select.value;
  select.querySelectorAll(".added").forEach((option) => option.remove());
  select.append(...values.map((value) => make("option", { value, className: "added" }, textOf(value))));
  if (values.includes(chosen)) select.value = chosen;
}

let toastTimer;

export function toast(text, isError = false) {
  const element = Object.assign(find("#toast"), { textContent: text, className: isError ? "error" : "" });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (element.textContent = ""), 7000);
}

export const showError = (error) => toast(error.message, true);
