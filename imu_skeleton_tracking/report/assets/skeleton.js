// The 3D view: convex solids painted back to front (the painter's algorithm), over a floor that follows the feet.

// Azimuth from the way the body faces, and elevation, in radians.
const VIEWS = { first: [-1.05, 0.2], side: [-Math.PI / 2, 0.04], front: [0, 0.08], top: [-Math.PI / 2, 1.45] };
const CAMERA_DISTANCE_M = 3.2;
const LETTER_RADIUS = 9;
const ORBIT_RAD_PER_PIXEL = 0.01;
// The drag in pixels that equals each key.
const ORBIT_KEYS = { ArrowLeft: [-15, 0], ArrowRight: [15, 0], ArrowUp: [0, 15], ArrowDown: [0, -15] };

class SkeletonView {
  constructor(data, redraw) {
    Object.assign(this, { data, canvas: element("skeleton"), shapes: bodyShapes(data.body), view: "first" });
    this.hasTrunk = data.body.segments.some(({ kind, isActive }) => kind === "trunk" && isActive);
    const orbit = (x, y) => {
      this.azimuth -= ORBIT_RAD_PER_PIXEL * x;
      this.elevation = clamp(this.elevation + ORBIT_RAD_PER_PIXEL * y, -0.1, 1.5);
      redraw();
    };
    this.canvas.onpointerdown = (event) => this.canvas.setPointerCapture(event.pointerId);
    this.canvas.onpointermove = ({ pointerId, pointerType, movementX, movementY }) => {
      // A vertical swipe scrolls the page.
      const isScroll = pointerType !== "mouse" && Math.abs(movementY) >= Math.abs(movementX);
      if (this.canvas.hasPointerCapture(pointerId) && !isScroll) orbit(movementX, movementY);
    };
    this.canvas.onkeydown = (event) => {
      if (!ORBIT_KEYS[event.key] || event.altKey) return;
      event.preventDefault();
      orbit(...ORBIT_KEYS[event.key]);
    };
    element("views").onclick = ({ target }) => {
      this.view = target.dataset.view;
      redraw();
    };
  }

  /** A segment's pose, or nothing while it is withheld. */
  pose(frame, segment) {
    const read = (channels, size) => channels.slice(size * segment, size * (segment + 1)).map((c) => c[frame]);
    const [wxyz, origin] = [read(this.data.wxyz, 4), read(this.data.position, 3)];
    if (![...wxyz, ...origin].every(Number.isFinite)) return undefined;
    return { wxyz, origin, toWorld: (point) => plus(origin, rotate(wxyz, point)) };
  }

  /** The height of the lowest sole within a second or so, as the world's origin is arbitrary. */
  floor(time, poses) {
    const { data } = this;
    const [first, last] = [time - 0.8, time + 0.8].map((t) => indexAt(data.time, t));
    const ankles = data.body.feet.flatMap((foot) => [...data.position[3 * foot + 2].subarray(first, last + 1)]);
    const known = ankles.filter(Number.isFinite);
    return (known.length ? Math.min(...known) : poses[0].origin[2] - data.body.legLength) + data.body.heel[2];
  }

  setCamera(target, width, height) {
    const [a, e] = [this.azimuth, this.elevation];
    const back = [Math.cos(a) * Math.cos(e), Math.sin(a) * Math.cos(e), Math.sin(e)];
    const right = [-Math.sin(a), Math.cos(a), 0];
    const up = cross(back, right);
    const focal = Math.min((this.hasTrunk ? 1.65 : 2.15) * height, 2.8 * width);
    this.eye = plus(target, times(back, CAMERA_DISTANCE_M));
    this.light = plus(plus(times(back, 0.62), times(up, 0.6)), times(right, -0.5));
    this.depth = (point) => dot(minus(this.eye, point), back);
    this.project = (point) => {
      const [offset, zoom] = [minus(point, this.eye), focal / this.depth(point)];
      return [width / 2 + zoom * dot(offset, right), height / 2 - zoom * dot(offset, up)];
    };
  }

  draw(time) {
    const { context, width, height } = prepareCanvas(this.canvas);
    const frame = frameAt(this.data, time);
    const { segments } = this.data.body;
    const poses = segments.map((_, segment) => this.pose(frame, segment));
    const missing = segments.filter(({ isActive }, segment) => isActive && !poses[segment]).map(({ name }) => name);
    element("withheld").textContent = missing.length ? `No pose for ${missing.join(", ")}` : "";
    const validPoses = poses.filter(Boolean);
    if (!validPoses.length) return;

    if (VIEWS[this.view]) {
      // The Y axis stays level while a segment flexes.
      const [x, y] = rotate(validPoses[0].wxyz, [0, 1, 0]);
      [this.azimuth, this.elevation] = [Math.atan2(-x, y) + VIEWS[this.view][0], VIEWS[this.view][1]];
      this.view = undefined;
    }
    const floor = this.floor(time, validPoses);
    const rootPoses = poses.filter((pose, segment) => pose && segments[segment].isRoot);
    const [x, y] = centroid((rootPoses.length ? rootPoses : validPoses).map(({ origin }) => origin));
    this.setCamera([x, y, floor + (this.hasTrunk ? 0.72 : 0.52)], width, height);
    this.drawFloor(context, [x, y, floor]);
    this.drawTrails(context, time);
    const solids = poses.flatMap((pose, segment) => (pose ? this.transformShape(this.shapes[segment], pose) : []));
    this.drawShadow(context, solids, floor);
    solids.sort((a, b) => b.distance - a.distance);
    for (const { faces } of solids) for (const face of faces) this.drawFace(context, face);
    this.drawSideLetters(context, poses);
  }

  /** "R" and "L" on each leg's most distal bone. Of two that would overlap, the nearer is drawn. */
  drawSideLetters(context, poses) {
    const { segments } = this.data.body;
    const labels = [0, 1].flatMap((side) => {
      const index = segments.findLastIndex((segment, i) => segment.side === side && segment.length && poses[i]);
      if (index < 0) return [];
      const point = poses[index].toWorld([0, 0, -0.3 * segments[index].length]);
      return { side, depth: this.depth(point), position: this.project(point) };
    });
    const [nearest] = labels.sort((a, b) => a.depth - b.depth);
    for (const { side, position: [x, y] } of labels) {
      if (side !== nearest.side && Math.hypot(x - nearest.position[0], y - nearest.position[1]) < 2 * LETTER_RADIUS) continue;
      context.beginPath();
      context.arc(x, y, LETTER_RADIUS, 0, 2 * Math.PI);
      context.fillStyle = "#fff";
      context.fill();
      drawText(context, SIDES[side].letter, x, y + 1, { color: INK, align: "center", font: "700 12px" });
    }
  }

  transformShape(shape, { wxyz, toWorld }) {
    return shape.map((solid) => {
      const faces = solid.map(({ points, normal, color }) => ({
        points: points.map(toWorld),
        normal: rotate(wxyz, normal),
        color,
      }));
      const center = centroid([...faces[0].points, ...faces[1].points]);
      // By level distance, or of two solids side by side the higher would always be in front.
      const [x, y, z] = minus(center, this.eye);
      return { faces, distance: Math.hypot(x, y, z * Math.sin(this.elevation)) };
    });
  }

  addPolygon(context, points) {
    points.forEach((point, i) => context[i ? "lineTo" : "moveTo"](...this.project(point)));
    context.closePath();
  }

  drawFace(context, { points, normal, color }) {
    if (dot(normal, minus(this.eye, points[0])) <= 0) return;
    const brightness = 0.66 + 0.38 * dot(normal, this.light);
    context.fillStyle = context.strokeStyle = `rgb(${times(color, brightness).map(Math.round)})`;
    context.lineWidth = 0.7; // closes the antialiasing gaps between faces
    context.beginPath();
    this.addPolygon(context, points);
    context.fill();
    context.stroke();
  }

  drawShadow(context, solids, floor) {
    context.beginPath();
    for (const { points, normal } of solids.flatMap((solid) => solid.faces)) {
      if (normal[2] <= 0) continue;
      // One winding order, or overlapping faces would cancel.
      const clockwise = cross(minus(points[2], points[0]), minus(points[3], points[1]))[2] < 0;
      const flat = points.map(([x, y]) => [x, y, floor]);
      this.addPolygon(context, clockwise ? flat.reverse() : flat);
    }
    context.fillStyle = "#05080f66";
    context.fill();
  }

  drawFloor(context, [x, y, z]) {
    const [step, radius] = [0.25, 1.75];
    const snapToGrid = (value) => Math.round(value / step) * step;
    for (let i = -radius; i <= radius; i += step) {
      for (let k = -radius; k <= radius; k += step) {
        const corner = [snapToGrid(x) + i, snapToGrid(y) + k, z];
        for (const edge of [[step, 0, 0], [0, step, 0]]) {
          const fade = 1 - Math.hypot(...minus(plus(corner, times(edge, 0.5)), [x, y, z])) / radius;
          if (fade > 0) drawLine(context, this.project(corner), this.project(plus(corner, edge)), `rgba(170,190,225,${0.36 * fade})`);
        }
      }
    }
  }

  /** Each ankle's path over the last second. */
  drawTrails(context, time) {
    const { data } = this;
    data.body.feet.forEach((foot) => {
      const { side } = data.body.segments[foot];
      const at = (frame) => [0, 1, 2].map((axis) => data.position[3 * foot + axis][frame]);
      for (let frame = indexAt(data.time, time - 1) + 1; data.time[frame] <= time; frame++) {
        const ends = [at(frame - 1), at(frame)];
        if (!ends.every((point) => this.depth(point) > 0.5)) continue;
        context.globalAlpha = clamp(1 - (time - data.time[frame]), 0, 1);
        drawLine(context, ...ends.map(this.project), SIDES[side].color);
      }
    });
    context.globalAlpha = 1;
  }
}
