// The keyboard's commands. One table binds them and fills the page that lists them.

import { byId, element, fill } from "./dom.js";

// On a Mac, Option types characters and Control is free. Elsewhere it is the reverse.
const IS_MAC = /Mac/.test(navigator.platform);
const [OWN, SYSTEM] = IS_MAC ? ["Ctrl", "⌘"] : ["Alt", "Ctrl"];

/** By heading, `[keys, meaning, command]`. A row without a command is handled where the focus is. */
const GROUPS = {
  Values: [
    ["Enter", "Pass this value, and go to the next doubtful one"],
    ["Tab", "Next value"],
    [`${OWN}+1`, "Take an alternative (1 to 9)"],
    [`${OWN}+W`, "Select words in the document", "pickWords"],
    [`${OWN}+0`, "Empty the value", "clear"],
    ["Shift+Enter", "New line in a text"],
    [`${SYSTEM}+Z`, "Undo", "undo"],
    [`${SYSTEM}+Shift+Z`, "Redo", "redo"],
  ],
  Records: [
    [`${SYSTEM}+Enter`, "Accept, and go to the next record", "accept"],
    [`${OWN}+J`, "Next record", "next"],
    [`${OWN}+K`, "Previous record", "previous"],
    [`${OWN}+M`, "Mark the document as wrong", "markWrong"],
    [`${OWN}+S`, "Search", "search"],
    [`${OWN}+H`, "These keys", "showKeys"],
  ],
  Rows: [
    ["↑ ↓", "Row above or below"],
    [`${OWN}+N`, "Add a row", "addRow"],
    [`${OWN}+X`, "Delete the row", "deleteRow"],
    [`${OWN}+Shift+J`, "Move the row down", "moveRowDown"],
    [`${OWN}+Shift+K`, "Move the row up", "moveRowUp"],
  ],
  "Selecting words": [
    ["← → ↑ ↓", "Move; with Shift, take more words"],
    ["PgUp PgDn", "Previous or next page"],
    ["Enter", "Use the words for the value"],
    ["Esc", "Back to the form"],
  ],
};

const ROWS = Object.values(GROUPS).flat();

export const alternativeKey = (number) => `${OWN}+${number}`;

const keysOf = (command) => ROWS.find((row) => row[2] === command)?.[0];

/** Such as "Alt+Shift+J". A letter goes by the layout, but a digit or another script by the key's position. */
function pressed(event) {
  const [own, system] = IS_MAC ? [event.ctrlKey, event.metaKey] : [event.altKey, event.ctrlKey];
  const position = event.code.match(/^(?:Key|Digit)(.)$/)?.[1];
  const key = /^[a-z]$/i.test(event.key) ? event.key.toUpperCase() : (position ?? event.key);
  return [system && SYSTEM, own && OWN, event.shiftKey && "Shift", key].filter(Boolean).join("+");
}

/** Binds `commands` to their keys, and to the buttons that name one in `data-command`. */
export function bind(commands) {
  const bound = new Map(ROWS.filter((row) => row[2]).map(([keys, , command]) => [keys, commands[command]]));
  for (let number = 1; number <= 9; number++)
    bound.set(alternativeKey(number), () => commands.takeOffer(number - 1));

  document.addEventListener("keydown", (event) => {
    const command = bound.get(pressed(event));
    // A held key must not accept records that no one has seen.
    const isHeld = event.repeat && event.key === "Enter";
    if (isHeld) event.preventDefault();
    if (!command || isHeld || document.querySelector("dialog[open]")) return;
    event.preventDefault();
    command();
  });
  for (const button of document.querySelectorAll("[data-command]")) {
    button.addEventListener("click", () => commands[button.dataset.command]());
    button.title = [button.ariaLabel, keysOf(button.dataset.command)].filter(Boolean).join(": ");
  }
  byId("accept").querySelector("kbd").textContent = keysOf("accept");

  const row = ([keys, meaning]) => [element("dt", {}, element("kbd", {}, keys)), element("dd", {}, meaning)];
  const group = ([title, rows]) =>
    element("div", {}, element("h3", {}, title), element("dl", {}, rows.map(row)));
  fill(byId("key-groups"), Object.entries(GROUPS).map(group));
}
