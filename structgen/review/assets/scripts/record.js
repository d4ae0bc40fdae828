// One record, and getting the work on it to the server.
//
// Work is `{label, draft, fault}`: the accepted entries, later edits, and why the document is wrong. An edit
// also waits in the browser's storage until the server has it, so it outlives both the server and the tab.

import { get, send } from "./api.js";
import { descendants, isEmpty, isSame } from "./entries.js";

const PAUSE_MS = 150;
const RETRY_MS = 1000;
const UNSURE_BELOW = 0.8;

/** Sends the events "saved" and "failed". */
export class Record extends EventTarget {
  /** The origins of the doubtful values that the person has passed as right. */
  confirmed = new Set();
  #saved;
  #timer;
  #saving = Promise.resolve();
  #storageKey;
  #originals;

  constructor(data, run) {
    super();
    const { state, ...facts } = data;
    Object.assign(this, facts);
    this.#storageKey = `unsaved ${run.id} ${this.key}`;
    this.#originals = new Map([...descendants(this.answer)].map((entry) => [entry.origin, entry]));
    const unsaved = JSON.parse(localStorage.getItem(this.#storageKey));
    this.#take(state);
    if (unsaved) {
      this.revision = unsaved.revision;
      this.change({ draft: unsaved.draft });
    }
  }

  get entry() {
    return this.work.draft ?? this.work.label ?? this.answer;
  }

  get isSaved() {
    return Object.keys(this.#unsaved()).length === 0;
  }

  /** What the model said of the value that this entry began as. */
  fieldOf(entry) {
    return this.fields[entry.origin] ?? {};
  }

  originalOf(entry) {
    return entry.origin == null ? undefined : this.#originals.get(entry.origin);
  }

  isCorrected(entry) {
    const original = this.originalOf(entry);
    if (!original) return !isEmpty(entry);
    return !isSame(entry, original) || entry.children?.length !== original.children?.length;
  }

  isDoubtful(entry) {
    return this.fieldOf(entry).needs_review === true && this.#isUnchecked(entry);
  }

  /** Not flagged, but worth a glance from someone who is about to accept the whole record. */
  isUnsure(entry) {
    return this.fieldOf(entry).confidence < UNSURE_BELOW && this.#isUnchecked(entry);
  }

  /** Where the document has it, as `{span, boxes}`. */
  placeOf(entry) {
    return entry.place ?? (isEmpty(entry) ? {} : this.fieldOf(entry));
  }

  change(work) {
    this.work = { ...this.work, ...work };
    this.#saveAfter(PAUSE_MS);
    this.#keepUnsaved();
  }

  /** Resolves once all changes so far are on disk. */
  save() {
    clearTimeout(this.#timer);
    const attempt = () => this.#send();
    return (this.#saving = this.#saving.then(attempt, attempt));
  }

  /** Takes over what another tab has done. Resolves to whether it had done anything. */
  async refresh() {
    const { revision } = this;
    const { state } = await get(`records/${this.key}`);
    const isNews = this.isSaved && this.revision === revision && state.revision !== revision;
    if (isNews) this.#take(state);
    return isNews;
  }

  /** Settles a conflict with the `state` that another tab has saved. */
  resolve(state, { keepOwn }) {
    const own = this.entry;
    this.#take(state);
    this.change(keepOwn ? { draft: own } : {});
  }

  #isUnchecked(entry) {
    return !this.work.label && !this.confirmed.has(entry.origin) && !this.isCorrected(entry);
  }

  #take({ work, ...verdict }) {
    this.work = this.#saved = work;
    Object.assign(this, verdict);
  }

  #unsaved() {
    return Object.fromEntries(
      Object.entries(this.work).filter(([part, value]) => value !== this.#saved[part]),
    );
  }

  #keepUnsaved() {
    const { revision, work } = this;
    if (!work.draft || work.draft === this.#saved.draft) localStorage.removeItem(this.#storageKey);
    else localStorage.setItem(this.#storageKey, JSON.stringify({ revision, draft: work.draft }));
  }

  #saveAfter(milliseconds) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.save().catch(() => {}), milliseconds); // "failed" reports it.
  }

  async #send() {
    const { work, revision } = this;
    try {
      if (!this.isSaved) {
        const { work: _, ...verdict } = await send("PATCH", `records/${this.key}`, {
          revision,
          ...this.#unsaved(),
        });
        Object.assign(this, verdict);
        this.#saved = work;
        this.#keepUnsaved();
      }
      this.dispatchEvent(new Event("saved"));
    } catch (failure) {
      if (failure.status === 0 || failure.status >= 500) this.#saveAfter(RETRY_MS);
      this.dispatchEvent(new CustomEvent("failed", { detail: failure }));
      throw failure;
    }
  }
}
