// Draws a record's entries as a form, by the plan from `review/form.py`.
//
// Each entry gives a place: `{path, slot, name, frame, control, messages}`. The frame shows its state, the
// control takes the focus, and its problems are written into `messages`. One that can be added and deleted
// also has `isRow`, one that holds a single value `isValue`, and a table's rows and cells `isInTable`.

import { element, icon } from "./dom.js";
import { isEmpty } from "./entries.js";

const NUMBERS = ["integer", "number", "decimal"];

const isScalar = (shape) => shape.kind === "text" || shape.kind === "choice";

/** The shape that is drawn for an entry. An empty one has an input too, if there is no doubt which. */
export function shownShape(slot, entry) {
  const isObvious = slot.shapes.length > 0 && slot.shapes.every(isScalar);
  return slot.shapes[entry.shape] ?? (isObvious ? slot.shapes[0] : undefined);
}

/** "unit_price" and "unitPrice" are "Unit price". */
function titled(key) {
  const words = key
    .replace(/_+/g, " ")
    .replace(/(?<=\p{Ll})\p{Lu}(?=\p{Ll})/gu, (letter) => ` ${letter.toLowerCase()}`);
  return words.trim().replace(/^\p{Ll}/u, (letter) => letter.toUpperCase()) || key;
}

export class Drawing {
  /** By path, in the order of the page. */
  places = new Map();
  #slots;
  #edits;

  /** `edits` is the `Editor`, whose methods the inputs and buttons call. */
  constructor(slots, edits) {
    this.#slots = slots;
    this.#edits = edits;
  }

  root(slot, entry) {
    const place = this.#place("", slot, "Value");
    const shape = shownShape(place.slot, entry);
    if (shape?.kind !== "record" || place.slot.shapes.length > 1 || place.slot.optional)
      return this.#field(place, entry);
    Object.assign(place, { name: "Record", frame: element("div") });
    return this.#children(place, shape, entry);
  }

  #place(path, slot, name, more = {}) {
    const place = { path, slot: this.#slots[slot], name, ...more };
    this.places.set(path, place);
    return place;
  }

  /** A heading, with an input beside it or further fields below it. */
  #field(place, entry, heading = place.name) {
    const shape = shownShape(place.slot, entry);
    place.messages = element("p", { class: "problem", id: `problem${place.path}` });
    const tools = [this.#shapeMenu(place, entry), place.isRow && this.#rowButtons(place)];
    if (shape && isScalar(shape)) {
      const input = this.#input(place, shape, entry);
      const label =
        typeof heading === "string" ? element("label", { for: place.control.id }, heading) : heading;
      return element(
        "div",
        { class: "field" },
        label,
        element("div", { class: "inputs" }, input, tools),
        place.messages,
      );
    }
    const toggle = this.#presenceButton(place, entry);
    place.frame = element("div", { class: "heading" }, element("span", {}, heading), tools, toggle);
    place.control = tools[0] || toggle;
    const content = shape && this.#children(place, shape, entry);
    return element(
      "div",
      { class: "group", role: "group", "aria-label": place.name },
      place.frame,
      content,
      place.messages,
    );
  }

  #children(place, shape, entry) {
    const children = entry.children ?? [];
    const columns = shape.kind === "list" && !shape.members.length && this.#columns(shape.rest, children);
    const content = columns
      ? children.length > 0 && this.#table(place, shape.rest, columns, children)
      : children.map((child, index) => this.#child(place, shape, child, index));
    const words = shape.kind === "record" ? "Add a name" : columns ? "Add a row" : "Add an item";
    const add = shape.grows && this.#button(place, "add", words, () => this.#edits.addChild(place.path));
    if (add) place.control = add;
    return element("div", { class: "children" }, content, add);
  }

  #child(parent, shape, entry, index) {
    const [path, member] = [`${parent.path}/${index}`, shape.members[index]];
    if (member?.key != null) return this.#field(this.#place(path, member.slot, titled(member.key)), entry);
    const place = this.#place(path, member?.slot ?? shape.rest, `${parent.name} ${index + 1}`, {
      isRow: !member,
    });
    if (shape.kind === "list") return this.#field(place, entry);
    const name = element("input", {
      class: "key",
      value: entry.key,
      "aria-label": `Name of ${place.name}`,
      oninput: () => this.#edits.rename(path, name.value),
    });
    return this.#field(place, entry, name);
  }

  /** The members of a list's items, if those are flat records and so make a table. */
  #columns(slot, rows) {
    const [shape, ...others] = this.#slots[slot].shapes;
    if (shape?.kind !== "record" || others.length || shape.grows) return null;
    const isFlat = shape.members.every(
      ({ slot }) => this.#slots[slot].shapes.length === 1 && isScalar(this.#slots[slot].shapes[0]),
    );
    return isFlat && rows.every((row) => row.children?.length === shape.members.length)
      ? shape.members
      : null;
  }

  #table(list, slot, columns, rows) {
    const { messages } = list;
    const shapes = columns.map((column) => this.#slots[column.slot].shapes[0]);
    const drawRow = (row, index) => {
      const name = `${list.name}, row ${index + 1}`;
      const place = this.#place(`${list.path}/${index}`, slot, name, {
        isRow: true,
        isInTable: true,
        messages,
      });
      const cells = columns.map((column, position) => {
        const more = { messages, isInTable: true };
        const cell = this.#place(
          `${place.path}/${position}`,
          column.slot,
          `${titled(column.key)}, row ${index + 1}`,
          more,
        );
        return element("td", {}, this.#input(cell, shapes[position], row.children[position]));
      });
      return (place.frame = element(
        "tr",
        {},
        cells,
        element("td", { class: "tools" }, this.#rowButtons(place)),
      ));
    };
    const headings = columns.map(({ key }, position) =>
      element("th", { class: kindOf(shapes[position]) }, titled(key)),
    );
    const last = element("th", { class: "tools" }, element("span", { class: "unseen" }, "Move or delete"));
    const head = element("thead", {}, element("tr", {}, headings, last));
    return element(
      "div",
      { class: "table" },
      element("table", {}, head, element("tbody", {}, rows.map(drawRow))),
    );
  }

  #input(place, shape, entry) {
    const attributes = {
      id: `value${place.path}`,
      "aria-label": place.name,
      "aria-describedby": place.messages.id,
    };
    const oninput = () => this.#edits.type(place.path, shape, place.control.value);
    if (shape.kind === "choice") {
      const none =
        (place.slot.optional || isEmpty(entry)) &&
        element("option", { value: "" }, place.slot.optional ? "none" : "");
      const options = shape.choices.map(({ text, label }) => element("option", { value: text }, label));
      place.control = element("select", { ...attributes, oninput }, none, options);
    } else {
      const placeholder = place.slot.optional && "none";
      place.control = element("textarea", {
        ...attributes,
        oninput,
        placeholder,
        rows: 1,
        dir: "auto",
        spellcheck: "false",
      });
    }
    place.control.value = entry.text ?? "";
    place.isValue = true;
    return (place.frame = element("div", { class: `value ${kindOf(shape)}` }, place.control));
  }

  #shapeMenu({ path, slot, name }, entry) {
    if (slot.shapes.length < 2) return null;
    const shown = shownShape(slot, entry);
    const menu = element(
      "select",
      {
        class: "shape",
        id: `shape${path}`,
        "aria-label": `Kind of ${name}`,
        oninput: () => this.#edits.reshape(path, slot.shapes[menu.value]),
      },
      !shown && element("option", { value: "", disabled: true }, "Choose a kind"),
      slot.shapes.map(({ title, number }) => element("option", { value: number }, title)),
    );
    menu.value = shown?.number ?? "";
    return menu;
  }

  /** Fills or empties a place that holds a record or a list. */
  #presenceButton(place, entry) {
    const { path, slot } = place;
    if (!isEmpty(entry))
      return slot.optional && this.#button(place, "delete", "Clear", () => this.#edits.clear(path));
    return (
      slot.shapes.length === 1 &&
      this.#button(place, "add", "Fill in", () => this.#edits.reshape(path, slot.shapes[0]))
    );
  }

  #button({ name }, picture, words, onclick) {
    return element(
      "button",
      { class: "plain small", "aria-label": `${words}: ${name}`, onclick },
      icon(picture),
      words,
    );
  }

  /** They have keys of their own, and so stay out of the way of Tab. */
  #rowButtons({ path, name }) {
    const button = (picture, title, onclick) =>
      element(
        "button",
        { class: "plain small", tabindex: -1, title, "aria-label": `${title}: ${name}`, onclick },
        icon(picture),
      );
    return element(
      "span",
      { class: "row-buttons" },
      button("up", "Move up", () => this.#edits.moveRow(path, -1)),
      button("down", "Move down", () => this.#edits.moveRow(path, 1)),
      button("delete", "Delete", () => this.#edits.deleteRow(path)),
    );
  }
}

const kindOf = (shape) =>
  NUMBERS.includes(shape.type) ? "number" : shape.type === "string" ? "words" : "short";
