// Starts the page, and says what each command does.

import { Failure, get, request } from "./api.js";
import { byId, element } from "./dom.js";
import { takeOffer } from "./inspector.js";
import { bind } from "./keys.js";
import { notify } from "./notices.js";
import { Session } from "./session.js";

window.addEventListener("unhandledrejection", (event) => {
  if (event.reason instanceof Failure) event.preventDefault();
  if (!event.reason.isExplained) notify(event.reason.message, { Dismiss: () => notify() });
});

const root = document.documentElement;
root.style.colorScheme = localStorage.getItem("theme");

const run = await get("run");
const session = new Session(run);
const { editor, viewer } = session;
document.title = `${run.name} · structgen review`;
byId("run-name").textContent = run.name;
byId("labels-path").textContent = run.labels;
await session.start();

bind({
  accept: () => session.accept(),
  markWrong: () => session.markWrong(),
  next: () => session.step(1),
  previous: () => session.step(-1),
  undo: () => session.travel("undo"),
  redo: () => session.travel("redo"),
  pickWords: () => viewer.pickWords(),
  clear: () => editor.chosen && editor.clear(),
  addRow: () => editor.addRow(),
  deleteRow: () => editor.deleteRow(),
  moveRowUp: () => editor.moveRow(null, -1),
  moveRowDown: () => editor.moveRow(null, 1),
  takeOffer: (index) => takeOffer(editor, index),
  search() {
    byId("queue").hidden = false;
    byId("search").select();
  },
  showKeys: () => byId("keys").showModal(),
  toggleList: () => byId("queue").toggleAttribute("hidden"),
  toggleTheme() {
    const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    root.style.colorScheme = (root.style.colorScheme || preferred) === "dark" ? "light" : "dark";
    localStorage.setItem("theme", root.style.colorScheme);
  },
});

for (const button of document.querySelectorAll("[data-format]")) {
  button.addEventListener("click", async () => {
    byId("downloads").hidePopover();
    await session.record.save();
    const href = URL.createObjectURL(await (await request(`table.${button.dataset.format}`)).blob());
    element("a", { href, download: `${run.stem}.corrected.${button.dataset.format}` }).click();
    URL.revokeObjectURL(href);
  });
}

window.addEventListener("focus", () => session.refresh());
