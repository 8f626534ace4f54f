// Builds elements. Names, notes and configs are written by other users, so a string always becomes
// a text node and is never parsed as markup. Otherwise a config could run script in the browser of
// whoever views it.

function build(create, selector, rest) {
  const [tag, ...classes] = selector.split(".");
  const element = create(tag);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (value === null || value === undefined || value === false) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    // The content security policy forbids style attributes, but allows setting properties.
    else if (name === "style")
      for (const pair of Object.entries(value)) element.style.setProperty(...pair);
    else element.setAttribute(name, value === true ? "" : value);
  }
  element.classList.add(...classes);
  return append(element, rest);
}

/** Escapes the bidirectional control characters, which could reorder the text around them. */
const escapeBidi = (text) =>
  text.replace(/[\u202a-\u202e\u2066-\u2069]/g, (mark) => `\\u${mark.charCodeAt(0).toString(16)}`);

function append(element, children) {
  const isEditor = element.tagName === "TEXTAREA";
  for (const child of children.flat(Infinity))
    if (child || child === 0)
      element.append(typeof child === "string" && !isEditor ? escapeBidi(child) : child);
  return element;
}

/** `h("a.button", {href}, "Open")`. The attributes may be left out; false and null children are skipped. */
export const h = (selector, ...rest) => build((tag) => document.createElement(tag), selector, rest);

export const svg = (selector, ...rest) =>
  build((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), selector, rest);

/** Replaces an element's children. If one had the focus, the new child with the same `data-key` or
 * `href` gets it. */
export function fill(element, ...children) {
  const keyOf = (control) => control.dataset.key ?? control.getAttribute("href");
  const key = element.contains(document.activeElement) && keyOf(document.activeElement);
  element.replaceChildren();
  append(element, children);
  if (key) {
    const controls = [...element.querySelectorAll("[data-key], [href]")];
    controls.find((control) => keyOf(control) === key)?.focus({ preventScroll: true });
  }
  return element;
}

/** Calls `action` when the element is first on the page and has a size. */
export function onceLaidOut(element, action) {
  const observer = new ResizeObserver(() => {
    if (!element.isConnected) return;
    observer.disconnect();
    action();
  });
  observer.observe(element);
}

/** A form that calls `submit` and never navigates. The browser is told not to save what is typed in
 * it, which it would otherwise offer to the next user. */
export function form(selector, submit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  return h(selector, { onsubmit, autocomplete: "off" }, children);
}
