// A document shown as its text. Like `Pages`, it is a surface: it has words, and knows where a place is drawn.
//
// A span counts code points, as Python does, and the DOM counts UTF-16 units.

import { element } from "./dom.js";

export class Text {
  pageCount = 1;
  #text;
  #node;
  #pairs;
  #words;

  /** `onSelect` gets `{text, span}` for what the mouse has selected. */
  constructor(text, onSelect) {
    this.#text = text;
    this.#node = document.createTextNode(text);
    this.#pairs = Array.from(text.matchAll(/[\u{10000}-\u{10ffff}]/gu), (match) => match.index);
    this.element = element("div", { class: "layer text", dir: "auto" }, this.#node);
    this.element.addEventListener("mouseup", () => {
      const range = getSelection().rangeCount ? getSelection().getRangeAt(0) : null;
      if (!range || range.collapsed || !range.intersectsNode(this.#node)) return;
      const start = range.startContainer === this.#node ? range.startOffset : 0;
      const selected = text.slice(start, range.endContainer === this.#node ? range.endOffset : text.length);
      if (selected.trim()) onSelect(this.#word(start + selected.search(/\S/), selected.trim()));
    });
  }

  /** The rectangles of a place, each in fractions of its `layer`. */
  locate({ span }) {
    if (!span || this.#unit(span[1]) > this.#text.length) return [];
    const range = new Range();
    range.setStart(this.#node, this.#unit(span[0]));
    range.setEnd(this.#node, this.#unit(span[1]));
    const { x, y, width, height } = this.element.getBoundingClientRect();
    return [...range.getClientRects()]
      .filter((rectangle) => rectangle.width > 0)
      .map(({ left, top, right, bottom }) => ({
        layer: this.element,
        left: (left - x) / width,
        top: (top - y) / height,
        right: (right - x) / width,
        bottom: (bottom - y) / height,
      }));
  }

  pageOf() {
    return 1;
  }

  /** Punctuation counts as a word, so that a name can be taken without the comma after it. */
  async words() {
    this.#words ??= Array.from(new Intl.Segmenter(undefined, { granularity: "word" }).segment(this.#text))
      .filter(({ segment }) => segment.trim())
      .map(({ index, segment }) => this.#word(index, segment));
    return this.#words;
  }

  covers({ span: [start, end] = [0, 0] }, word) {
    return word.span[0] < end && word.span[1] > start;
  }

  join(words) {
    const span = [words[0].span[0], words.at(-1).span[1]];
    return { text: this.#text.slice(this.#unit(span[0]), this.#unit(span[1])), span };
  }

  #word(unit, text) {
    return { text, span: [this.#point(unit), this.#point(unit + text.length)] };
  }

  #point(unit) {
    return unit - this.#pairs.findLastIndex((pair) => pair < unit) - 1;
  }

  #unit(point) {
    return point + this.#pairs.findLastIndex((pair, before) => pair - before < point) + 1;
  }
}
