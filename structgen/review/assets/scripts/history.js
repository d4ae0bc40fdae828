// Undo and redo, across records. A step is a record's work as it was, with the path that had the focus.

export class History {
  #past = [];
  #future = [];
  #typing = null;

  get canUndo() {
    return this.#past.length > 0;
  }

  get canRedo() {
    return this.#future.length > 0;
  }

  /** Call it before a change. Keystrokes in one input make one step. */
  note(record, path, { isTyping = false } = {}) {
    const typing = isTyping ? `${record.key} ${path}` : null;
    if (!typing || typing !== this.#typing) this.#past.push({ record, path, work: record.work });
    this.#typing = typing;
    this.#future = [];
  }

  undo() {
    return this.#step(this.#past, this.#future);
  }

  redo() {
    return this.#step(this.#future, this.#past);
  }

  /** After another tab has changed a record, a step back would undo that tab's work. */
  forget(record) {
    this.#past = this.#past.filter((step) => step.record !== record);
    this.#future = this.#future.filter((step) => step.record !== record);
  }

  #step(from, to) {
    const step = from.pop();
    if (step) {
      to.push({ ...step, work: step.record.work });
      step.record.change(step.work);
    }
    this.#typing = null;
    return step;
  }
}
