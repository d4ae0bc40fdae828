// The panel below the form: what is known of the chosen value, and the others that it could be.

import { byId, element, percent, update } from "./dom.js";
import { isEmpty, isSame } from "./entries.js";
import { alternativeKey } from "./keys.js";

const MOST_OFFERS = 9;

/** What the chosen value can be replaced with, as `{content, probability}`. Readings of its text come first. */
function offers(editor) {
  const { chosen, record } = editor;
  if (!chosen) return [];
  const entry = editor.entryOf(chosen);
  const { shape, place } = entry;
  const readings = (editor.problemOf(chosen)?.choices ?? []).map((text) => ({
    content: { shape, text, place },
  }));
  // A place of the model's belongs to the value that it gave, and to no other.
  const original = record.originalOf(entry);
  const weighed = (record.fieldOf(entry).alternatives ?? []).map(({ entry: content, probability }) => ({
    content: isSame(content, original) ? content : { ...content, place: {} },
    probability,
  }));
  const isWeighed = weighed.some(({ content }) => isSame(content, original));
  const first = original && chosen.isValue && !isWeighed ? [{ content: original }] : [];
  const fits = ({ content }) => isEmpty(content) || chosen.slot.shapes[content.shape];
  return [...readings, ...first, ...weighed]
    .filter((offer) => fits(offer) && !isSame(offer.content, entry))
    .slice(0, MOST_OFFERS);
}

export function takeOffer(editor, index) {
  const offer = offers(editor)[index];
  if (offer) editor.put(offer.content);
}

export function inspect(editor) {
  const { chosen, record } = editor;
  if (!chosen) return update(byId("inspector"));
  const entry = editor.entryOf(chosen);
  const { note } = record.fieldOf(entry);
  const reading = record.isSaved && record.readings[chosen.path];
  const meaning = chosen.slot.shapes[entry.shape]?.choices.find(({ text }) => text === entry.text)?.meaning;
  const buttons = offers(editor).map(({ content, probability }, index) =>
    element(
      "button",
      { class: "offer", title: alternativeKey(index + 1), onclick: () => takeOffer(editor, index) },
      element("kbd", {}, String(index + 1)),
      element("bdi", {}, labelOf(chosen.slot, content)),
      probability !== undefined && element("small", {}, percent(probability)),
    ),
  );
  update(
    byId("inspector"),
    element("p", { class: "title" }, element("strong", {}, chosen.name), verdict(record, entry, reading)),
    element(
      "p",
      { class: "faint" },
      [!record.isCorrected(entry) && note, chosen.slot.description, meaning].filter(Boolean).join(" "),
    ),
    element("div", { class: "offers" }, buttons),
  );
}

function verdict(record, entry, reading) {
  const { confidence } = record.fieldOf(entry);
  if (record.isCorrected(entry))
    return element("span", { class: "badge edited" }, reading ? `Read as ${reading}` : "Corrected");
  if (confidence === undefined) return null;
  return element(
    "span",
    { class: `badge ${record.isDoubtful(entry) ? "doubtful" : ""}` },
    `${percent(confidence)} sure`,
  );
}

function labelOf(slot, entry) {
  if (isEmpty(entry)) return "none";
  const { choices, title } = slot.shapes[entry.shape];
  return (
    choices.find(({ text }) => text === entry.text)?.label ?? (entry.text || `empty ${title.toLowerCase()}`)
  );
}
