// The list of records, with its search, its filter and the progress. Only the rows in view are drawn.

import { get } from "./api.js";
import { byId, clamp, counted, element, fill } from "./dom.js";

const ROW_HEIGHT = 54;
const PAUSE_MS = 150;

export const STATUS_NAMES = {
  failed: "Failed",
  doubtful: "Doubtful",
  unchecked: "Not checked",
  edited: "Edited",
  accepted: "Accepted",
  wrong: "Marked wrong",
};

const isDone = ({ status }) => status === "accepted" || status === "wrong";
const having = (status) => [STATUS_NAMES[status], (row) => row.status === status];

const FILTERS = [
  ["All records", () => true],
  ["Still to check", (row) => !isDone(row)],
  ...["failed", "doubtful", "edited", "accepted", "wrong"].map(having),
];

export class Queue {
  #rows = [];
  #shown = [];
  #matches = null;
  #current = null;
  #list = byId("records");
  #filter = byId("filter");
  #onChoose;

  /** `onChoose(key, {enter})` is called for a row. With `enter`, the focus should go to the form. */
  constructor(onChoose) {
    this.#onChoose = onChoose;
    this.#list.style.setProperty("--row-height", `${ROW_HEIGHT}px`);
    fill(
      this.#filter,
      FILTERS.map(() => element("option")),
    );
    this.#filter.addEventListener("change", () => this.#narrow());
    this.#list.addEventListener("scroll", () => this.#draw());
    this.#list.addEventListener("keydown", (event) => this.#onKey(event));
    new ResizeObserver(() => this.#draw()).observe(this.#list);

    let timer;
    byId("search").addEventListener("input", () => {
      clearTimeout(timer);
      timer = setTimeout(() => this.#search(), PAUSE_MS);
    });
    byId("search").addEventListener("keydown", async (event) => {
      if (event.key !== "Enter") return;
      await this.#search();
      if (this.#shown.length) onChoose(this.#shown[0].key, { enter: true });
    });
  }

  async load() {
    this.#rows = await get("records");
    this.#update();
  }

  /** Where to begin: at `key` if there is still work there, and else at the next record that has some. */
  start(key) {
    const row = this.#rows.find((each) => each.key === key);
    this.#current = row?.key;
    return row && !isDone(row) ? key : (this.nextToCheck() ?? row?.key ?? this.#rows[0]?.key);
  }

  /** The key of the shown record after the current one, or before it for -1. */
  neighbour(direction) {
    const { before, after } = this.#aroundCurrent();
    return (direction > 0 ? after[0] : before.at(-1))?.key;
  }

  nextToCheck() {
    const { before, after } = this.#aroundCurrent();
    return [...after, ...before].find((row) => !isDone(row))?.key;
  }

  choose(key) {
    this.#current = key;
    const top = this.#shown.findIndex((row) => row.key === key) * ROW_HEIGHT;
    if (top >= 0)
      this.#list.scrollTop = clamp(this.#list.scrollTop, top + ROW_HEIGHT - this.#list.clientHeight, top);
    this.#draw();
  }

  setStatus(key, status) {
    const row = this.#rows.find((each) => each.key === key);
    if (row.status === status) return;
    row.status = status;
    this.#update();
  }

  /** The current record need not be among the shown ones. */
  #aroundCurrent() {
    const index = this.#rows.findIndex((row) => row.key === this.#current);
    const shown = (rows) => rows.filter((row) => this.#isShown(row));
    return {
      before: shown(this.#rows.slice(0, Math.max(index, 0))),
      after: shown(this.#rows.slice(index + 1)),
    };
  }

  #isShown(row) {
    const [, passes] = FILTERS[this.#filter.selectedIndex];
    return passes(row) && (this.#matches?.has(row.key) ?? true);
  }

  async #search() {
    const words = byId("search").value;
    const matches = words.trim() ? new Set(await get(`search?${new URLSearchParams({ words })}`)) : null;
    if (words !== byId("search").value) return;
    this.#matches = matches;
    this.#narrow();
  }

  #narrow() {
    this.#list.scrollTop = 0;
    this.#update();
  }

  #update() {
    const [done, total] = [this.#rows.filter(isDone).length, this.#rows.length];
    Object.assign(byId("progress"), { max: total, value: done });
    byId("progress-text").textContent = `${done.toLocaleString("en")} of ${counted(total, "record")} checked`;
    FILTERS.forEach(([name, passes], index) => {
      this.#filter.options[index].text = `${name} (${this.#rows.filter(passes).length.toLocaleString("en")})`;
    });
    this.#shown = this.#rows.filter((row) => this.#isShown(row));
    this.#list.hidden = this.#shown.length === 0;
    byId("no-records").hidden = !this.#list.hidden;
    this.#draw();
  }

  #draw() {
    const first = Math.max(0, Math.floor(this.#list.scrollTop / ROW_HEIGHT) - 5);
    const rows = this.#shown.slice(first, first + this.#list.clientHeight / ROW_HEIGHT + 12);
    this.#list.style.setProperty("--above", first);
    this.#list.style.setProperty("--below", Math.max(0, this.#shown.length - first - rows.length));
    fill(
      this.#list,
      rows.map((row, index) => this.#option(row, first + index)),
    );
    const current = this.#list.querySelector("[aria-selected=true]");
    if (current) this.#list.setAttribute("aria-activedescendant", current.id);
    else this.#list.removeAttribute("aria-activedescendant");
  }

  #option({ key, id, status, doubts, preview }, index) {
    return element(
      "div",
      {
        id: `record-${key}`,
        role: "option",
        "aria-selected": String(key === this.#current),
        "aria-posinset": index + 1,
        "aria-setsize": this.#shown.length,
        onmousedown: () => this.#onChoose(key, { enter: true }),
      },
      element("bdi", { class: "name" }, id),
      status !== "unchecked" &&
        element(
          "span",
          { class: `badge ${status}` },
          status === "doubtful" ? `${doubts} doubtful` : STATUS_NAMES[status],
        ),
      element("bdi", { class: "preview" }, preview),
    );
  }

  #onKey(event) {
    const key = {
      ArrowDown: () => this.neighbour(1),
      ArrowUp: () => this.neighbour(-1),
      Home: () => this.#shown[0].key,
      End: () => this.#shown.at(-1).key,
      Enter: () => this.#current,
    }[event.key];
    if (!key || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    if (key()) this.#onChoose(key(), { enter: event.key === "Enter" });
  }
}
