// Building elements. Text only ever becomes a text node, so nothing in a document or a value is markup.

export const byId = (id) => document.getElementById(id);

/** `on…` attributes are listeners, and those that are null, undefined or false are left out. */
export function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, children);
}

/** Replaces the children. Nested lists are flattened, and false, null and "" are left out. */
export function fill(node, ...children) {
  const content = document.createDocumentFragment();
  for (const child of children.flat(Infinity)) if (child) content.append(child);
  node.replaceChildren(content);
  return node;
}

/** As `fill`, but only if that changes anything: a button under the mouse stays, and a status is said once. */
export function update(node, ...children) {
  const filled = fill(node.cloneNode(), children);
  if (!filled.isEqualNode(node)) node.replaceChildren(...filled.childNodes);
}

export function icon(name) {
  const [svg, use] = ["svg", "use"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  use.setAttribute("href", `#icon-${name}`);
  svg.append(use);
  return svg;
}

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const percent = (share) => `${Math.floor(share * 100)}%`;

export const clamp = (number, least, most) => Math.max(least, Math.min(number, most));
