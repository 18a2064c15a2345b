import { box, element } from "./dom.js";

const MAX_PIXEL_RATIO = 3;

/** A canvas that fills its box, and stays sharp however the graph is zoomed. */
export class Stage {
  canvas = element("canvas");
  root = box("aa-stage", this.canvas);

  constructor(onResize) {
    new ResizeObserver(onResize).observe(this.root);
  }

  get size() {
    return [this.canvas.clientWidth, this.canvas.clientHeight];
  }

  get #density() {
    const zoom = this.canvas.getBoundingClientRect().width / this.canvas.clientWidth || 1;
    return Math.min(MAX_PIXEL_RATIO, devicePixelRatio * Math.max(1, zoom));
  }

  get blurred() {
    return this.canvas.width !== Math.round(this.size[0] * this.#density);
  }

  /** Where an event is, in the stage's own pixels. */
  spotOf({ clientX, clientY }) {
    const { left, top, width, height } = this.canvas.getBoundingClientRect();
    return [((clientX - left) / width) * this.size[0], ((clientY - top) / height) * this.size[1]];
  }

  /** A cleared context that draws in the stage's own pixels. */
  begin() {
    const density = this.#density;
    const [width, height] = this.size.map((side) => Math.round(side * density));
    if (width !== this.canvas.width || height !== this.canvas.height) {
      Object.assign(this.canvas, { width, height });
    }
    const context = this.canvas.getContext("2d");
    context.reset();
    context.scale(density, density);
    return Object.assign(context, {
      lineCap: "round",
      lineJoin: "round",
      imageSmoothingQuality: "medium",
    });
  }
}

export function pathThrough(spots, path = new Path2D()) {
  spots.forEach((spot, index) => (index ? path.lineTo(...spot) : path.moveTo(...spot)));
  return path;
}

/** An outline is a list of rings of the picture's points. */
export function pathRound(outline, viewport) {
  const path = new Path2D();
  for (const ring of outline) pathThrough(ring.map(viewport.toStage), path).closePath();
  return path;
}

export function circle(spot, radius) {
  const path = new Path2D();
  path.arc(...spot, radius, 0, 2 * Math.PI);
  return path;
}

export function stroke(context, path, strokeStyle, lineWidth) {
  Object.assign(context, { strokeStyle, lineWidth }).stroke(path);
}

export function fill(context, path, fillStyle) {
  Object.assign(context, { fillStyle }).fill(path, "evenodd");
}

export const SHADOW = "rgb(0 0 0 / 55%)";

/** A line with a dark edge, which shows on any picture. */
export function edgedStroke(context, path, colour, width) {
  stroke(context, path, SHADOW, width + 2);
  stroke(context, path, colour, width);
}

/** The picture where a viewport has it, or a plain card while there is none. */
export function paintPicture(context, viewport, picture) {
  const area = [...viewport.origin, viewport.width, viewport.height];
  if (picture) context.drawImage(picture, ...area);
  else Object.assign(context, { fillStyle: "rgb(128 128 128 / 14%)" }).fillRect(...area);
}
