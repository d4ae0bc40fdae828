// A document shown as its pages look. Images and words are fetched a page at a time, when they are needed.

import { get } from "./api.js";
import { placed } from "./boxes.js";
import { element } from "./dom.js";

const LEAST_DRAG = 4;

export class Pages {
  #key;
  #layers;
  #words = new Map();
  #onSelect;

  /** `sizes` has each page's width and height. `onSelect` gets `{text, boxes}` for selected words. */
  constructor(key, sizes, onSelect) {
    this.#key = key;
    this.#onSelect = onSelect;
    this.pageCount = sizes.length;
    this.#layers = sizes.map((size, index) => this.#layer(index + 1, size));
    this.element = element("div", { class: "pages" }, this.#layers);
  }

  /** The rectangles of a place, each in fractions of its `layer`. */
  locate({ boxes = [] }) {
    return boxes.map((box) => ({ ...box, layer: this.#layers[box.page - 1] })).filter(({ layer }) => layer);
  }

  pageOf({ boxes }) {
    return boxes?.[0]?.page ?? this.pageInView;
  }

  get pageInView() {
    const { top, height } = this.element.parentElement.getBoundingClientRect();
    return (
      this.#layers.findIndex((layer) => layer.getBoundingClientRect().bottom > top + height / 3) + 1 ||
      this.pageCount
    );
  }

  turnTo(page) {
    this.#layers[page - 1]?.scrollIntoView();
  }

  async words(page) {
    if (!this.#words.has(page)) this.#words.set(page, await get(`records/${this.#key}/pages/${page}/words`));
    return this.#words.get(page);
  }

  covers({ boxes = [] }, word) {
    const [{ page, left, top, right, bottom }] = word.boxes;
    const [x, y] = [(left + right) / 2, (top + bottom) / 2];
    return boxes.some(
      (box) => box.page === page && box.left <= x && x <= box.right && box.top <= y && y <= box.bottom,
    );
  }

  join(words) {
    const isApart = (word, index) => index > 0 && word.span[0] !== words[index - 1].span[1];
    return {
      text: words.map((word, index) => (isApart(word, index) ? ` ${word.text}` : word.text)).join(""),
      boxes: byLine(words.flatMap((word) => word.boxes)),
    };
  }

  #layer(page, [width, height]) {
    const source = `api/records/${this.#key}/pages/${page}`;
    const image = element("img", { loading: "lazy", src: source, alt: `Page ${page}`, draggable: "false" });
    const layer = element("div", { class: "layer page" }, image);
    layer.style.aspectRatio = `${width} / ${height}`;
    layer.addEventListener("pointerdown", (event) => event.button === 0 && this.#drag(page, event));
    layer.addEventListener("dblclick", (event) => this.#select(page, between(layer, event, event)));
    return layer;
  }

  #drag(page, start) {
    const [layer, band, dragging] = [
      this.#layers[page - 1],
      element("div", { class: "box band" }),
      new AbortController(),
    ];
    const follow = (type, listener) => window.addEventListener(type, listener, { signal: dragging.signal });
    follow("pointermove", (event) => {
      if (Math.hypot(event.x - start.x, event.y - start.y) < LEAST_DRAG) return;
      layer.append(placed(band, between(layer, start, event)));
    });
    for (const type of ["pointerup", "pointercancel"]) {
      follow(type, (event) => {
        if (band.isConnected && type === "pointerup") this.#select(page, between(layer, start, event));
        dragging.abort();
        band.remove();
      });
    }
  }

  async #select(page, area) {
    const words = (await this.words(page)).filter(({ boxes }) =>
      boxes.some((box) => box.page === page && catches(area, box)),
    );
    if (words.length) this.#onSelect(this.join(words));
  }
}

function between(layer, one, other) {
  const { x, y, width, height } = layer.getBoundingClientRect();
  const [left, right] = [one.x, other.x].map((each) => (each - x) / width).sort((a, b) => a - b);
  const [top, bottom] = [one.y, other.y].map((each) => (each - y) / height).sort((a, b) => a - b);
  return { left, top, right, bottom };
}

/** A stroke through a word catches it. An edge that only grazes the next line does not. */
function catches(area, box) {
  const overlap = Math.min(area.bottom, box.bottom) - Math.max(area.top, box.top);
  const needed = Math.min(area.bottom - area.top, box.bottom - box.top) / 2;
  return area.left <= box.right && area.right >= box.left && overlap >= needed;
}

/** One box for each run of words on a line. */
function byLine(boxes) {
  const lines = [];
  for (const box of boxes) {
    const line = lines.at(-1);
    const middle = (box.top + box.bottom) / 2;
    if (line?.page !== box.page || middle < line.top || middle > line.bottom) lines.push({ ...box });
    else Object.assign(line, { left: Math.min(line.left, box.left), right: Math.max(line.right, box.right) });
  }
  return lines;
}
