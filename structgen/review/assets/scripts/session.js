// Going from record to record: opening, accepting and marking them, and undoing any of that.

import { get, send } from "./api.js";
import { byId } from "./dom.js";
import { Editor } from "./editor.js";
import { History } from "./history.js";
import { inspect } from "./inspector.js";
import { describe, notify } from "./notices.js";
import { Queue } from "./queue.js";
import { Record } from "./record.js";
import { Viewer } from "./viewer.js";

const CONFLICT = 409;

export class Session {
  #run;
  #history = new History();
  #records = new Map();
  #turn = Promise.resolve();
  #isFinishing = false;
  #isTroubled = false;

  constructor(run) {
    this.#run = run;
    this.queue = new Queue((key, { enter }) => this.open(key, { focus: enter }));
    this.editor = new Editor(run.slots, this.#history);
    this.viewer = new Viewer(this.editor);
    this.editor.addEventListener("change", () => {
      describe(this.editor);
      inspect(this.editor);
      document.querySelector("[data-command=undo]").disabled = !this.#history.canUndo;
      document.querySelector("[data-command=redo]").disabled = !this.#history.canRedo;
    });
  }

  get record() {
    return this.editor.record;
  }

  async start() {
    await this.queue.load();
    await this.open(this.queue.start(this.#run.position));
  }

  open(key, options) {
    return this.#inTurn(() => this.#open(key, options));
  }

  step(direction) {
    return this.#inTurn(() => this.#open(this.queue.neighbour(direction)));
  }

  /** Takes over what was done in other tabs. */
  refresh() {
    return this.#inTurn(async () => {
      await this.queue.load();
      if (await this.#refresh(this.record)) this.editor.show(this.record, { path: this.editor.chosen?.path });
    });
  }

  accept() {
    return this.#finish(async (record) => {
      await record.save();
      if (record.problems.length) return void this.editor.showProblem();
      return { label: record.entry, draft: null, fault: null };
    });
  }

  async markWrong() {
    if (this.record.work.fault !== null) {
      this.#history.note(this.record, this.editor.chosen?.path);
      return this.record.change({ fault: null });
    }
    const fault = await askForFault();
    if (fault !== null)
      await this.#finish(({ work }) => ({ fault, label: null, draft: work.draft ?? work.label }));
  }

  /** `direction` is "undo" or "redo". */
  travel(direction) {
    return this.#inTurn(async () => {
      const step = this.#history[direction]();
      if (step) this.#show(step.record, { path: step.path });
      await step?.record.save();
    });
  }

  /** Commands that wait for the server run one after the other, each on the record that is shown by then. */
  #inTurn(command) {
    return (this.#turn = this.#turn.then(command, command));
  }

  async #open(key, options) {
    if (!key) return;
    await this.record?.save();
    const known = this.#records.get(key);
    if (known) await this.#refresh(known);
    else this.#records.set(key, this.#watched(new Record(await get(`records/${key}`), this.#run)));
    this.#show(this.#records.get(key), options);
  }

  #show(record, options) {
    if (record !== this.record) {
      notify();
      this.viewer.show(record);
      this.queue.choose(record.key);
      send("PUT", "position", { key: record.key, next: this.queue.nextToCheck() }).catch(() => {}); // A save will tell.
    }
    this.editor.show(record, options);
  }

  async #refresh(record) {
    const isNews = await record.refresh();
    if (isNews) this.#history.forget(record);
    return isNews;
  }

  /** Saves the work that `decide` gives, and only then goes on. A second press meanwhile is not for the next record. */
  async #finish(decide) {
    if (this.#isFinishing) return;
    this.#isFinishing = true;
    const { record } = this;
    try {
      await this.#inTurn(async () => {
        const work = await decide(record);
        if (work) await this.#settle(record, work);
      });
    } finally {
      this.#isFinishing = false;
    }
  }

  async #settle(record, work) {
    const before = record.work;
    this.#history.note(record, this.editor.chosen?.path);
    record.change(work);
    try {
      await record.save();
    } catch (failure) {
      record.change({ ...before, draft: record.work.draft ?? before.draft });
      throw failure;
    }
    const next = this.queue.nextToCheck();
    if (next) await this.#open(next);
    else byId("finished").showModal();
  }

  #watched(record) {
    record.addEventListener("saved", () => {
      this.queue.setStatus(record.key, record.status);
      if (record !== this.record) return;
      if (this.#isTroubled) notify();
      this.#isTroubled = false;
      this.editor.mark();
    });
    record.addEventListener("failed", ({ detail: failure }) => this.#explain(record, failure));
    return record;
  }

  #explain(record, failure) {
    failure.isExplained = true;
    this.#isTroubled = failure.status === 0 || failure.status >= 500 || failure.status === CONFLICT;
    byId("saving").textContent = "Not saved";
    if (failure.status !== CONFLICT) {
      return notify(
        this.#isTroubled
          ? `Not saved yet; your edits wait in this browser. ${failure.message}`
          : failure.message,
      );
    }
    const resolve = (keepOwn) => () => {
      record.resolve(failure.body.state, { keepOwn });
      this.#history.forget(record);
      this.#show(record);
    };
    notify(failure.message, { "Keep my edits": resolve(true), "Take the other tab's": resolve(false) });
  }
}

/** Resolves to the person's note, or to null. */
function askForFault() {
  const dialog = byId("fault");
  dialog.returnValue = byId("fault-note").value = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue === "mark" ? byId("fault-note").value.trim() : null);
  });
}
