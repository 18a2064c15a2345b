// The camera's 3D diagram as a parallel projection, under which the picture stays a parallelogram
// that a 2D canvas can draw. Points are `[x, y, z]`: right, down and forward of the first camera.

import { bounds, subtract } from "./geometry.js";

const MARGIN = 14;

/** Seen from behind the camera, a little to its right and above it. Radians. */
export const FIRST_ANGLES = { yaw: 0.95, pitch: 0.5 };

function project([x, y, z], { yaw, pitch }) {
  const ahead = z * Math.cos(yaw) - x * Math.sin(yaw);
  return [x * Math.cos(yaw) + z * Math.sin(yaw), y * Math.cos(pitch) - ahead * Math.sin(pitch)];
}

/** A function from 3D points to the stage's pixels, under which all of `points` fit. */
export function fitProjection(points, angles, stage) {
  const [least, most] = bounds(points.map((point) => project(point, angles)));
  const extent = subtract(most, least);
  const scale = Math.min(...stage.map((side, axis) => (side - 2 * MARGIN) / extent[axis]));
  return (point) =>
    project(point, angles).map(
      (side, axis) => stage[axis] / 2 + (side - least[axis] - extent[axis] / 2) * scale,
    );
}

/** The lines of a floor that lies under all of `points`. */
export function floorLines(points, cells = 6) {
  const [[left, near], [right, far]] = bounds(points.map(([x, , z]) => [x, z]));
  const y = Math.max(...points.map((point) => point[1]));
  return Array.from({ length: cells + 1 }, (_, index) => {
    const [x, z] = [left + ((right - left) * index) / cells, near + ((far - near) * index) / cells];
    return [
      [
        [x, y, near],
        [x, y, far],
      ],
      [
        [left, y, z],
        [right, y, z],
      ],
    ];
  }).flat();
}
