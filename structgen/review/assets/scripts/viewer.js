// The document beside the form: a box on each value, and words selected to correct one.

import { get } from "./api.js";
import { Boxes } from "./boxes.js";
import { Cursor } from "./cursor.js";
import { byId, clamp, element, fill } from "./dom.js";
import { magnify } from "./magnifier.js";
import { Pages } from "./pages.js";
import { Text } from "./text.js";

const ZOOM_STEP = 1.25;
const STATES = ["chosen", "doubtful", "corrected"];
const SELECTION = "selection";

export class Viewer {
  #frame = byId("document");
  #editor;
  #surface = null;
  #boxes = new Boxes();
  #selection = null;
  #cursor = null;
  #keys = Promise.resolve();
  #revealed = null;
  #zoom = 1;

  constructor(editor) {
    this.#editor = editor;
    editor.addEventListener("change", () => this.#draw());
    new ResizeObserver(() => {
      this.#boxes.clear(); // A text breaks its lines elsewhere now.
      this.#draw();
    }).observe(this.#frame);
    this.#frame.addEventListener("keydown", (event) => this.#onKey(event));
    this.#frame.addEventListener("scroll", () => this.#showPageNumber());
    this.#frame.addEventListener("mousedown", (press) => this.#onPress(press));
    this.#frame.addEventListener("load", () => this.#draw(), { capture: true });
    byId("use").addEventListener("click", () => this.#takeSelection());
    byId("page-number").addEventListener("change", ({ target }) =>
      this.#surface.turnTo(target.valueAsNumber),
    );
    byId("zoom-in").addEventListener("click", () => this.#zoomBy(ZOOM_STEP));
    byId("zoom-out").addEventListener("click", () => this.#zoomBy(1 / ZOOM_STEP));
    byId("as-text").addEventListener("click", () => this.#toggleText());
  }

  /** Call it before the editor shows the record, which then has the boxes drawn. */
  show({ key, id, original }) {
    byId("record-id").textContent = id;
    byId("as-text").hidden = !original.pages;
    const onSelect = (selection) => this.#select(selection);
    if (original.problem) this.#use(null, element("p", { class: "remark failed" }, original.problem));
    else
      this.#use(
        original.pages ? new Pages(key, original.pages, onSelect) : new Text(original.text, onSelect),
      );
  }

  /** Starts to select words with the keyboard, from where the chosen value stands. */
  pickWords() {
    if (!this.#surface || !this.#editor.textShape) return;
    this.#frame.focus();
    this.#inOrder(async () => {
      this.#cursor = await Cursor.at(this.#surface, this.#selection ?? this.#placeOf(this.#editor.chosen));
      this.#select(this.#cursor.selection, this.#cursor);
    });
  }

  #use(surface, content = surface.element) {
    this.#surface = surface;
    this.#boxes.clear();
    this.#selection = this.#cursor = this.#revealed = null;
    fill(this.#frame, content).scrollTo(0, 0);
    byId("selection").hidden = byId("magnifier").hidden = true;
    byId("page-tools").hidden = !(surface instanceof Pages);
    byId("as-text").ariaPressed = String(surface instanceof Text);
    byId("page-count").textContent = `of ${surface?.pageCount}`;
    Object.assign(byId("page-number"), { max: surface?.pageCount, value: 1 });
  }

  async #toggleText() {
    const { record } = this.#editor;
    if (this.#surface instanceof Text) this.show(record);
    else {
      const text = await get(`records/${record.key}/text`);
      if (record === this.#editor.record) this.#use(new Text(text, (selection) => this.#select(selection)));
    }
    this.#draw();
  }

  #zoomBy(factor) {
    this.#zoom = clamp(this.#zoom * factor, ZOOM_STEP ** -3, ZOOM_STEP ** 6);
    this.#frame.style.setProperty("--zoom", this.#zoom);
    this.#revealed = null;
    this.#draw();
  }

  #showPageNumber() {
    if (this.#surface instanceof Pages) byId("page-number").value = this.#surface.pageInView;
  }

  #placeOf(place) {
    return this.#editor.record.placeOf(this.#editor.entryOf(place));
  }

  /** Brings the boxes up to date. Only those whose value has another place by now are made again. */
  #draw() {
    if (!this.#surface || !this.#editor.record) return;
    const wanted = this.#editor.places
      .filter(({ isValue }) => isValue)
      .map((place) => {
        const states = STATES.filter((state) => place.frame.classList.contains(state));
        return [place.path, this.#placeOf(place), states];
      });
    if (this.#selection) wanted.push([SELECTION, this.#selection, ["selected"]]);
    this.#boxes.show(this.#surface, wanted);
    this.#offerSelection();
    const shown = this.#selection ? SELECTION : this.#editor.chosen?.path;
    const subject = this.#selection ?? shown;
    if (subject !== this.#revealed) this.#boxes.reveal(shown, this.#frame); // Once, so that one can scroll away.
    this.#revealed = subject;
    magnify(this.#boxes.areasOf(shown));
  }

  #offerSelection() {
    byId("selection").hidden = !(this.#selection && this.#editor.textShape);
    byId("use").firstChild.textContent = `Use for ${this.#editor.chosen?.name}`;
  }

  #select(selection, cursor = null) {
    this.#selection = selection;
    this.#cursor = cursor;
    byId("picked").textContent = selection?.text ?? "";
    this.#draw();
  }

  #takeSelection() {
    const [shape, { text, ...place }] = [this.#editor.textShape, this.#selection];
    if (!shape) return;
    getSelection().removeAllRanges();
    this.#select(null);
    this.#editor.put({ shape: shape.number, text, copied: true, place });
  }

  /** Boxes let the mouse through, so that the words under them can be selected. A click is matched to them here. */
  #onPress(press) {
    if (press.detail > 1) return;
    const onRelease = ({ x, y }) => {
      if (Math.hypot(x - press.x, y - press.y) > 3) return;
      const hits = this.#boxes.at(x, y).filter((path) => path !== SELECTION);
      this.#select(null);
      // Values may share a box. Each click goes to the next of them.
      const next = hits[(hits.indexOf(this.#editor.chosen?.path) + 1) % hits.length];
      if (hits.length) this.#editor.choose(next);
    };
    window.addEventListener("mouseup", onRelease, { once: true });
  }

  #onKey(event) {
    const { key, shiftKey } = event;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (key === "Escape") {
      this.#select(null);
      this.#editor.choose(this.#editor.chosen?.path);
    } else if (key === "Enter") {
      event.preventDefault();
      this.#inOrder(() => (this.#selection ? this.#takeSelection() : this.pickWords()));
    } else if (Cursor.handles(key) && this.#isPicking) {
      event.preventDefault();
      this.#inOrder(async () => {
        await this.#cursor?.move(key, { extend: shiftKey });
        if (this.#cursor) this.#select(this.#cursor.selection, this.#cursor);
      });
    }
  }

  get #isPicking() {
    return this.#cursor !== null || this.#frame.ariaBusy === "true";
  }

  /** The words of a scan may take seconds to come, and keys that are pressed meanwhile still count. */
  #inOrder(step) {
    this.#frame.ariaBusy = "true";
    const mine = (this.#keys = this.#keys.then(step, step));
    mine.finally(() => mine === this.#keys && (this.#frame.ariaBusy = "false"));
  }
}
