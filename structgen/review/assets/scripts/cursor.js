// Selecting the words of a document with the arrow keys.

import { clamp } from "./dom.js";

const WORDS_TO_LOOK_AHEAD = 120;

export class Cursor {
  #surface;
  #page;
  #words;
  #anchor;
  #head;

  /** One on the words of `place`, or else at the top of the page in view. */
  static async at(surface, place) {
    const cursor = new Cursor();
    cursor.#surface = surface;
    await cursor.#turnTo(surface.pageOf(place));
    const isInside = (word) => surface.covers(place, word);
    cursor.#anchor = Math.max(0, cursor.#words.findIndex(isInside));
    cursor.#head = Math.max(0, cursor.#words.findLastIndex(isInside));
    return cursor;
  }

  /** Null on a page without words. */
  get selection() {
    const words = this.#words.slice(
      Math.min(this.#anchor, this.#head),
      Math.max(this.#anchor, this.#head) + 1,
    );
    return words.length ? this.#surface.join(words) : null;
  }

  static handles(key) {
    return /^(Arrow|Page)/.test(key);
  }

  async move(key, { extend }) {
    const step = /Right|Down/.test(key) ? 1 : -1;
    const head = /Left|Right/.test(key)
      ? this.#head + step
      : key.startsWith("Arrow")
        ? this.#onNextLine(step)
        : -1;
    const page = this.#page + step;
    if (head in this.#words) this.#head = head;
    else if (!extend && page === clamp(page, 1, this.#surface.pageCount)) {
      await this.#turnTo(page);
      this.#head = step < 0 && key.startsWith("Arrow") ? this.#words.length - 1 : 0;
    }
    if (!extend) this.#anchor = this.#head;
  }

  async #turnTo(page) {
    this.#words = await this.#surface.words(page);
    this.#page = page;
  }

  /** The index of the nearest word on the line below, or above for -1. */
  #onNextLine(step) {
    const boxOf = (index) => index in this.#words && this.#surface.locate(this.#words[index])[0];
    const from = boxOf(this.#head);
    if (!from) return -1;
    const beyond = [];
    for (let index = this.#head - WORDS_TO_LOOK_AHEAD; index <= this.#head + WORDS_TO_LOOK_AHEAD; index++) {
      const box = boxOf(index);
      const down = box && (box.top + box.bottom - from.top - from.bottom) * step;
      if (down > from.bottom - from.top) beyond.push({ index, down, across: Math.abs(box.left - from.left) });
    }
    const nearest = Math.min(...beyond.map(({ down }) => down));
    const line = beyond.filter(({ down }) => down - nearest < from.bottom - from.top);
    return line.sort((one, other) => one.across - other.across)[0]?.index ?? -1;
  }
}
