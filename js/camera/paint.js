import { fitProjection, floorLines } from "../model/camera_diagram.js";
import { sampleAt, subtract } from "../model/geometry.js";
import { circle, edgedStroke, fill, pathThrough, stroke } from "../ui/stage.js";

const CAMERA_COLOUR = "#1d9bf0";
const PIVOT_COLOUR = "#fbbf24";
const GREY = "#888888";

/** Paints the camera route's answer: the picture's `card`, the `pivot` and one cone per frame. */
export function paintDiagram(stage, { card, pivot, cones }, { picture, angles, time }) {
  const context = stage.begin();
  const points = [...card, pivot, ...cones.flat()];
  const floor = floorLines(points);
  const toStage = fitProjection(points, angles, stage.size);
  const through = (corners) => pathThrough(corners.map(toStage));

  floor.forEach((line) => stroke(context, through(line), `${GREY}38`, 1));
  paintCard(context, card.map(toStage), picture);
  // At rest the bright cone is where the move ends; while it plays, it is where the camera is.
  const now = cones[0].map((_, corner) =>
    sampleAt(
      cones.map((cone) => cone[corner]),
      time || 1,
    ),
  );
  context.setLineDash([2, 4]);
  stroke(context, through([now[0], pivot]), `${GREY}cc`, 1);
  context.setLineDash([]);
  paintPivot(context, toStage(pivot), 4);
  paintCone(context, cones[0].map(toStage), GREY);
  stroke(context, through(cones.map(([centre]) => centre)), CAMERA_COLOUR, 2.5);
  paintCone(context, now.map(toStage), CAMERA_COLOUR);
}

function paintCard(context, corners, picture) {
  const [topLeft, topRight, , bottomLeft] = corners;
  const edge = pathThrough([...corners, topLeft]);
  fill(context, edge, `${GREY}30`);
  if (picture) {
    context.save();
    context.transform(...subtract(topRight, topLeft), ...subtract(bottomLeft, topLeft), ...topLeft);
    context.drawImage(picture, 0, 0, 1, 1);
    context.restore();
  }
  stroke(context, edge, GREY, 1);
}

function paintCone(context, [centre, ...corners], colour) {
  const rim = pathThrough([...corners, corners[0]]);
  fill(context, rim, `${colour}33`);
  stroke(context, rim, colour, 1.25);
  corners.forEach((corner) => stroke(context, pathThrough([centre, corner]), colour, 1.25));
  stroke(context, pathThrough(corners.slice(0, 2)), colour, 3); // The top edge, to show a roll.
  fill(context, circle(centre, 3.5), colour);
}

export function paintPivot(context, [x, y], radius) {
  const mark = circle([x, y], radius);
  const arm = radius * 1.8;
  mark.addPath(new Path2D(`M${x - arm} ${y}h${2 * arm}M${x} ${y - arm}v${2 * arm}`));
  edgedStroke(context, mark, PIVOT_COLOUR, 1.5);
}
