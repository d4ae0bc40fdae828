// The boxes over a document. A value has one for each line that it is printed on.

import { element } from "./dom.js";

const REACH = 2;
const BOTTOM_MARGIN = 72;

export class Boxes {
  #byName = new Map();

  /** `wanted` has `[name, place, classes]` for each value, and `surface` knows where a place is drawn. */
  show(surface, wanted) {
    const before = this.#byName;
    // All are measured before any is changed, so the page is laid out once.
    this.#byName = new Map(
      wanted.map(([name, place]) => {
        const known = before.get(name);
        return [name, known?.place === place ? known : { place, areas: surface.locate(place) }];
      }),
    );
    for (const [name, box] of before)
      if (this.#byName.get(name) !== box) box.nodes.forEach((node) => node.remove());
    for (const [name, , classes] of wanted) {
      const box = this.#byName.get(name);
      const className = ["box", ...classes].join(" ");
      box.nodes ??= box.areas.map((area) => area.layer.appendChild(placed(element("div"), area)));
      for (const node of box.nodes) if (node.className !== className) node.className = className;
    }
  }

  clear() {
    this.show(null, []);
  }

  areasOf(name) {
    return this.#byName.get(name)?.areas ?? [];
  }

  /** The names of those at a point of the window. */
  at(x, y) {
    const isHit = (node) => {
      const { left, top, right, bottom } = node.getBoundingClientRect();
      return x >= left - REACH && x <= right + REACH && y >= top - REACH && y <= bottom + REACH;
    };
    return [...this.#byName].filter(([, { nodes }]) => nodes.some(isHit)).map(([name]) => name);
  }

  /** Scrolls `frame` so that a box is in the middle, unless it is in view already. */
  reveal(name, frame) {
    const node = this.#byName.get(name)?.nodes[0];
    if (!node) return;
    const [box, view] = [node.getBoundingClientRect(), frame.getBoundingClientRect()];
    const isInView = box.top > view.top && box.bottom < view.bottom - BOTTOM_MARGIN;
    node.scrollIntoView({ block: isInView ? "nearest" : "center", inline: "nearest" });
  }
}

/** Puts an element over a rectangle that is given in fractions of its parent. */
export function placed(node, { left, top, right, bottom }) {
  node.style.inset = [top, 1 - right, 1 - bottom, left].map((fraction) => `${fraction * 100}%`).join(" ");
  return node;
}
