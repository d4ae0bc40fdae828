// What the page says around the form: the state of the record, and anything that went wrong.

import { byId, counted, element, fill, update } from "./dom.js";
import { STATUS_NAMES } from "./queue.js";

/** A bar across the page, with a button for each of `choices`. With no message, it goes away. */
export function notify(message, choices = {}) {
  const buttons = Object.entries(choices).map(([words, onclick]) => element("button", { onclick }, words));
  fill(byId("notice"), element("span", {}, message), buttons).hidden = !message;
}

export function describe(editor) {
  const { record } = editor;
  const doubts = editor.places.filter((place) => record.isDoubtful(editor.entryOf(place))).length;
  const summary = [
    record.problems.length > 0 && counted(record.problems.length, "problem"),
    doubts > 0 && `${counted(doubts, "value")} to check`,
    record.model && `by ${record.model}`,
  ];
  Object.assign(byId("status"), {
    className: `badge ${record.status}`,
    textContent: STATUS_NAMES[record.status],
  });
  byId("summary").textContent = summary.filter(Boolean).join(" · ");
  byId("mark").textContent = record.work.fault === null ? "Document is wrong" : "Remove the mark";
  update(byId("saving"), record.isSaved ? "Saved" : "Saving…");

  const remark = (kind, title, text) =>
    text != null &&
    element("p", { class: `remark ${kind}` }, element("strong", {}, title), " ", element("bdi", {}, text));
  update(
    byId("remarks"),
    remark("wrong", "Marked as wrong.", record.work.fault),
    !record.work.label && remark("failed", "This record failed:", record.error),
    remark("doubtful", "Not all of it was read:", record.warning),
  );
}
