// The chosen value as it is printed, enlarged beside the form. On a laptop, a whole page is too small to read.

import { byId, clamp } from "./dom.js";

const LINES_IN_VIEW = 6;

/** `areas` are the value's rectangles on its pages. With none, the magnifier goes away. */
export function magnify(areas) {
  const canvas = byId("magnifier");
  const image = areas[0]?.layer.querySelector("img");
  canvas.hidden = !image;
  if (!image) return;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  if (!image.naturalWidth) return; // The viewer draws again when it has come.

  const onPage = areas.filter(({ layer }) => layer === areas[0].layer);
  const edge = (pick, side, size) => pick(...onPage.map((area) => area[side])) * size;
  const [left, right] = [
    edge(Math.min, "left", image.naturalWidth),
    edge(Math.max, "right", image.naturalWidth),
  ];
  const [top, bottom] = [
    edge(Math.min, "top", image.naturalHeight),
    edge(Math.max, "bottom", image.naturalHeight),
  ];
  const line = (areas[0].bottom - areas[0].top) * image.naturalHeight;
  const fitting = Math.min(canvas.width / (right - left + 2 * line), canvas.height / (bottom - top + line));
  const scale = clamp(fitting, 0.05, canvas.height / (LINES_IN_VIEW * line));

  const context = canvas.getContext("2d");
  context.translate(canvas.width / 2, canvas.height / 2);
  context.scale(scale, scale);
  context.translate(-(left + right) / 2, -(top + bottom) / 2);
  context.imageSmoothingQuality = "high";
  context.drawImage(image, 0, 0);
  context.fillStyle = "#2f74e626";
  context.fillRect(left - line / 4, top - line / 8, right - left + line / 2, bottom - top + line / 4);
}
