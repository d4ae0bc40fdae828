// The form of the record that is shown: its edits, its focus, and the marks on its values.

import { byId, element, fill, update } from "./dom.js";
import { Drawing, shownShape } from "./drawing.js";
import { changed, entryAt, isEmpty, parentPath, refilled, reshaped } from "./entries.js";

const ROOT_SLOT = 1;

/** Sends the event "change" when the entries, their marks or the chosen place have changed. */
export class Editor extends EventTarget {
  record = null;
  #path = null;
  #places = new Map();
  #form = byId("form");
  #slots;
  #history;

  constructor(slots, history) {
    super();
    this.#slots = slots;
    this.#history = history;
    this.#form.addEventListener("focusin", ({ target }) => {
      const place = this.places.findLast(
        ({ frame, control }) => control === target || frame.contains(target),
      );
      if (place) this.#path = place.path;
      this.mark();
    });
    this.#form.addEventListener("keydown", (event) => this.#onKey(event));
  }

  get places() {
    return [...this.#places.values()];
  }

  /** The place that has the focus, or that had it last. */
  get chosen() {
    return this.#places.get(this.#path);
  }

  entryOf(place) {
    return entryAt(this.record.entry, place.path);
  }

  problemOf(place) {
    return this.record.problems.find(({ path }) => path === place.path);
  }

  /** Draws the record, and chooses `path` or else its first value that needs a look. */
  show(record, { path, focus = true } = {}) {
    if (record !== this.record) byId("sheet").scrollTop = 0;
    this.record = record;
    const drawing = new Drawing(this.#slots, this);
    this.#path = null;
    this.#places = drawing.places;
    fill(this.#form, drawing.root(ROOT_SLOT, record.entry));
    this.#places.get("").messages = byId("record-problem");
    const usable = this.places.filter(({ control }) => control);
    const within = usable.filter((place) => `${place.path}/`.startsWith(`${path}/`));
    const wanted =
      within.find(({ isValue }) => isValue) ?? within[0] ?? usable.find((place) => this.#needsLook(place));
    this.choose((wanted ?? usable[0])?.path, { focus });
  }

  choose(path, { focus = true } = {}) {
    this.#path = path;
    this.mark();
    if (!focus) return;
    const control = this.chosen?.control ?? byId("accept");
    control.focus();
    control.select?.();
  }

  /** Passes the chosen value as right, and goes to the next one that needs a look, or else to Accept. */
  async confirm() {
    const { record, chosen } = this;
    record.confirmed.add(this.entryOf(chosen).origin);
    // The last keys may have mended a problem. A failure to save is reported elsewhere.
    if (record.problems.length && !record.isSaved) await record.save().catch(() => {});
    if (chosen !== this.chosen) return;
    const index = this.places.indexOf(this.chosen);
    const others = [...this.places.slice(index + 1), ...this.places.slice(0, index)];
    const next = others.find((place) => place.control && this.#needsLook(place));
    if (next) return this.choose(next.path);
    this.mark();
    byId("accept").focus();
  }

  /** Goes to the first problem, or to the first value inside the part that has it. */
  showProblem() {
    const [{ path }] = this.record.problems;
    const place = this.places.find((each) => each.control && `${each.path}/`.startsWith(`${path}/`));
    if (path && place) this.choose(place.path);
  }

  /** Brings the marks and messages up to date. It leaves the inputs in place, so typing goes on. */
  mark() {
    const messages = new Map(this.places.map((place) => [place.messages, []]));
    const problems = new Map(this.record.problems.map(({ path, message }) => [path, message]).reverse());
    for (const place of this.places) {
      const [entry, problem, { classList }] = [this.entryOf(place), problems.get(place.path), place.frame];
      classList.toggle("chosen", place === this.chosen);
      classList.toggle("invalid", Boolean(problem));
      classList.toggle("doubtful", this.record.isDoubtful(entry));
      classList.toggle("unsure", this.record.isUnsure(entry));
      classList.toggle("corrected", Boolean(place.isValue) && this.record.isCorrected(entry));
      const words = place.isInTable ? `${place.name}: ${problem}` : problem;
      if (problem) messages.get(place.messages).push(element("span", {}, words));
      if (place.isValue) this.#showReading(place, entry, problem);
    }
    for (const [holder, lines] of messages) update(holder, lines);
    this.dispatchEvent(new Event("change"));
  }

  // Edits

  type(path, shape, text) {
    const isNothing = text === "" && (this.#places.get(path).slot.optional || shape.type !== "string");
    const content = isNothing ? {} : { shape: shape.number, text };
    this.#edit(path, (entry) => refilled(entry, { ...content, place: entry.place }), { isTyping: true });
  }

  rename(path, key) {
    this.#edit(path, (entry) => ({ ...entry, key }), { isTyping: true });
  }

  /** Puts an alternative, or a selection from the document, in the chosen place. */
  put(content) {
    this.#edit(this.#path, (entry) => refilled(entry, content));
  }

  /** The shape in which the chosen place can take words from the document, if it can. */
  get textShape() {
    const { slot } = this.chosen ?? {};
    const shapes = slot ? [shownShape(slot, this.entryOf(this.chosen)), ...slot.shapes] : [];
    return shapes.find((shape) => shape?.kind === "text");
  }

  clear(path = this.#path) {
    this.#edit(path, (entry) => refilled(entry, {}));
  }

  reshape(path, shape) {
    const { shapes } = this.#places.get(path).slot;
    this.#edit(path, (entry) => reshaped(entry, shapes[entry.shape], shape, this.#slots));
    byId(`shape${path}`)?.focus(); // Its arrow keys change it at once, and may be pressed again.
  }

  addChild(path, index = entryAt(this.record.entry, path).children?.length ?? 0) {
    const { rest, kind } = this.#shapeAt(path);
    const child = { ...this.#slots[rest].blank, key: kind === "record" ? "" : null };
    this.#editChildren(path, (children) => children.toSpliced(index, 0, child), `${path}/${index}`);
  }

  /** Below the row that has the focus, or at the end of the chosen list, or else of the first one. */
  addRow() {
    const row = this.#rowAround(this.#path);
    const list = [this.chosen, ...this.places].find((place) => place && this.#shapeAt(place.path)?.grows);
    if (row && list !== this.chosen && this.#shapeAt(row.parent).grows)
      this.addChild(row.parent, row.index + 1);
    else if (list) this.addChild(list.path);
  }

  deleteRow(path = this.#path) {
    const row = this.#rowAround(path);
    if (!row) return;
    const last = entryAt(this.record.entry, row.parent).children.length - 2;
    const next = last < 0 ? row.parent : `${row.parent}/${Math.min(row.index, last)}`;
    this.#editChildren(row.parent, (children) => children.toSpliced(row.index, 1), next);
  }

  moveRow(path, step) {
    path ??= this.#path;
    const row = this.#rowAround(path);
    const target = row && `${row.parent}/${row.index + step}`;
    if (!this.#places.get(target)?.isRow) return;
    const swapped = (children) =>
      children.toSpliced(row.index, 1).toSpliced(row.index + step, 0, children[row.index]);
    this.#editChildren(row.parent, swapped, target + path.slice(row.path.length));
  }

  #editChildren(path, change, then) {
    this.record.problems = []; // Their paths no longer hold.
    this.#edit(path, (entry) => ({ ...entry, children: change(entry.children ?? []) }), { then });
  }

  #edit(path, change, { isTyping = false, then = path } = {}) {
    this.#history.note(this.record, this.#path, { isTyping });
    this.record.change({ draft: changed(this.record.entry, path, change) });
    if (isTyping) this.mark();
    else this.show(this.record, { path: then });
  }

  #shapeAt(path) {
    const entry = entryAt(this.record.entry, path);
    return isEmpty(entry) ? undefined : this.#places.get(path).slot.shapes[entry.shape];
  }

  #rowAround(path) {
    while (path && !this.#places.get(path).isRow) path = parentPath(path);
    return path ? { path, parent: parentPath(path), index: Number(path.split("/").at(-1)) } : null;
  }

  #needsLook(place) {
    return Boolean(this.problemOf(place)) || this.record.isDoubtful(this.entryOf(place));
  }

  /** "17 May 2024" becomes the date that it was read as, but not under the person's fingers. */
  #showReading({ path, control }, entry, problem) {
    if (problem || control.ariaInvalid) control.ariaInvalid = problem ? "true" : null;
    const reading = this.record.isSaved && this.record.readings[path];
    const isTyped = control === document.activeElement && !entry.copied;
    if (!reading || isTyped || control.value === reading) return;
    control.value = reading;
    if (control === document.activeElement) control.select();
  }

  #onKey(event) {
    const { key, target } = event;
    const hasModifier = event.ctrlKey || event.metaKey || event.altKey || event.shiftKey;
    if (hasModifier || event.isComposing || target !== this.chosen?.control) return;
    // An empty list has only its button. While it is in doubt, Enter passes it, and Space adds to it.
    if (key === "Enter" && (this.chosen.isValue || this.record.isDoubtful(this.entryOf(this.chosen)))) {
      event.preventDefault();
      this.confirm();
    } else if ((key === "ArrowUp" || key === "ArrowDown") && this.chosen.isInTable && isOneLine(target)) {
      event.preventDefault();
      const row = this.#rowAround(this.#path);
      const path = `${row.parent}/${row.index + (key === "ArrowUp" ? -1 : 1)}${this.#path.slice(row.path.length)}`;
      if (this.#places.has(path)) this.choose(path);
    }
  }
}

const isOneLine = (control) => control.tagName === "TEXTAREA" && !control.value.includes("\n");
