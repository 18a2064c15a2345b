// Plane geometry on `[x, y]` pairs.

export const add = (a, b) => [a[0] + b[0], a[1] + b[1]];
export const subtract = (a, b) => [a[0] - b[0], a[1] - b[1]];
export const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
export const mix = (a, b, share) => a.map((from, axis) => from + (b[axis] - from) * share);
export const clamp = (value, least, most) => Math.min(most, Math.max(least, value));

/** The point at a share, 0 to 1, of the way through evenly spaced samples. */
export function sampleAt(samples, share) {
  const place = share * (samples.length - 1);
  const before = Math.floor(place);
  return mix(samples[before], samples[before + 1] ?? samples[before], place - before);
}

function distanceToSegment(point, from, to) {
  const [along, offset] = [subtract(to, from), subtract(point, from)];
  const share = (along[0] * offset[0] + along[1] * offset[1]) / (distance(from, to) ** 2 || 1);
  return distance(point, mix(from, to, clamp(share, 0, 1)));
}

export function distanceToPath(point, path) {
  return path.reduce(
    (least, to, index) => Math.min(least, distanceToSegment(point, path[index - 1] ?? to, to)),
    Infinity,
  );
}

/** The few points that keep a path within `tolerance` of itself (Ramer-Douglas-Peucker). */
export function simplify(path, tolerance) {
  let [farthest, worst] = [0, tolerance];
  for (let index = 1; index < path.length - 1; index++) {
    const away = distanceToSegment(path[index], path[0], path.at(-1));
    if (away > worst) [farthest, worst] = [index, away];
  }
  if (!farthest) return path.length > 2 ? [path[0], path.at(-1)] : path;
  const before = simplify(path.slice(0, farthest + 1), tolerance);
  return [...before, ...simplify(path.slice(farthest), tolerance).slice(1)];
}

/** Whether a point lies in an outline: a list of rings, in which a ring inside another is a hole. */
export function encloses(outline, [x, y]) {
  let inside = false;
  for (const ring of outline) {
    ring.forEach((to, index) => {
      const from = ring.at(index - 1);
      if (from[1] > y === to[1] > y) return;
      if (x < mix(from, to, (y - from[1]) / (to[1] - from[1]))[0]) inside = !inside;
    });
  }
  return inside;
}

/** The top left and bottom right corners of the box round some points. */
export function bounds(points) {
  const corner = (pick) =>
    points.reduce((best, point) => [pick(best[0], point[0]), pick(best[1], point[1])]);
  return [corner(Math.min), corner(Math.max)];
}
