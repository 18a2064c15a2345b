import { add, bounds, clamp, subtract } from "./geometry.js";

const MARGIN = 14;
const [MIN_ZOOM, MAX_ZOOM] = [0.2, 24];

/** Where the picture lies on the stage. It maps fractions of the picture to the stage's pixels. */
export class Viewport {
  stage = [1, 1];
  aspect = 1.5;
  origin = [0, 0];
  width = 1;
  /** Until the artist zooms or pans, the view follows the picture and the drawing. */
  automatic = true;

  get height() {
    return this.width / this.aspect;
  }

  get longSide() {
    return Math.max(this.width, this.height);
  }

  toStage = ([x, y]) => add(this.origin, [x * this.width, y * this.height]);

  toPicture = (spot) => {
    const [x, y] = subtract(spot, this.origin);
    return [x / this.width, y / this.height];
  };

  /** Show the whole picture, and any of `points` that lie off it. */
  fit(points = [], margin = MARGIN) {
    const [least, most] = bounds([[0, 0], [1, 1], ...points]);
    const [across, down] = subtract(most, least);
    const [roomAcross, roomDown] = this.stage.map((side) => Math.max(1, side - 2 * margin));
    this.width = Math.min(roomAcross / across, (roomDown / down) * this.aspect);
    this.origin = [
      this.stage[0] / 2 - (least[0] + across / 2) * this.width,
      this.stage[1] / 2 - (least[1] + down / 2) * this.height,
    ];
    this.automatic = true;
  }

  pan(shift) {
    this.origin = add(this.origin, shift);
    this.automatic = false;
  }

  /** Magnify about a spot on the stage, which stays where it is. */
  zoom(factor, spot = this.stage.map((side) => side / 2)) {
    const point = this.toPicture(spot);
    const whole = Math.min(this.stage[0], this.stage[1] * this.aspect);
    this.width = clamp(this.width * factor, whole * MIN_ZOOM, whole * MAX_ZOOM);
    this.pan(subtract(spot, this.toStage(point)));
  }
}
