// Vectors, and each segment's shape in its own frame: X forward, Y left, Z up.
// A shape is a list of convex solids, and a solid a list of faces.

const SEGMENT_COLORS = [[255, 118, 72], [70, 156, 255], [176, 188, 208]]; // by side

const plus = (a, b) => [a[0] + b[0], a[1] + b[1], a[2] + b[2]];
const times = (a, factor) => [a[0] * factor, a[1] * factor, a[2] * factor];
const minus = (a, b) => plus(a, times(b, -1));
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
const centroid = (points) => times(points.reduce(plus), 1 / points.length);

function rotate([w, ...axis], vector) {
  const doubleCross = times(cross(axis, vector), 2);
  return plus(plus(vector, times(doubleCross, w)), cross(axis, doubleCross));
}

/** The solid through rings of equally many points, with the outward normal of each face. */
function loft(rings, color) {
  const faces = [rings[0], rings.at(-1)];
  rings.slice(1).forEach((ring, level) => {
    const previous = rings[level];
    ring.forEach((_, i) => {
      const next = (i + 1) % ring.length;
      faces.push([previous[i], previous[next], ring[next], ring[i]]);
    });
  });
  const center = centroid(rings.flat());
  return faces.map((points) => {
    const normal = cross(minus(points[2], points[0]), minus(points[3], points[1]));
    const outward = Math.sign(dot(normal, minus(centroid(points), center)));
    return { points, color, normal: times(normal, outward / Math.hypot(...normal)) };
  });
}

function ring([x, y, z], depth, width = depth, corners = 12) {
  return Array.from({ length: corners }, (_, i) => {
    const angle = (2 * Math.PI * (i + 0.5)) / corners;
    return [x + depth * Math.cos(angle), y + width * Math.sin(angle), z];
  });
}

function createSphere(center, radius) {
  const latitudes = [-1.3, -0.87, -0.43, 0, 0.43, 0.87, 1.3];
  const rings = latitudes.map((a) => ring(plus(center, [0, 0, radius * Math.sin(a)]), radius * Math.cos(a)));
  return loft(rings, [226, 232, 242]);
}

function createBone(length, radius, color) {
  const profile = [[0.07, 0.55], [0.22, 1], [0.5, 0.87], [0.94, 0.48]];
  const rings = profile.map(([along, ratio]) => ring([0, 0, -along * length], ratio * radius));
  return [createSphere([0, 0, 0], 0.68 * radius), loft(rings, color)];
}

function createFoot([heel, , sole], [toe], color) {
  const section = (x, half, top) =>
    [[-1, 0], [1, 0], [1, 0.55], [0.5, 1], [-0.5, 1], [-1, 0.55]].map(([y, z]) => [x, y * half, sole * (1 - z * top)]);
  const rings = [section(heel, 0.026, 0.5), section(0.01, 0.035, 0.8), section(0.85 * toe, 0.044, 0.4), section(1.15 * toe, 0.032, 0.2)];
  return [createSphere([0, 0, 0], 0.024), loft(rings, color)];
}

function createPelvis(width) {
  const levels = [[-0.015, 0.035, 0.3], [0.04, 0.062, 0.64], [0.11, 0.07, 0.76], [0.135, 0.055, 0.64]];
  return [loft(levels.map(([z, depth, fraction]) => ring([-0.01, 0, z], depth, fraction * width, 16)), SEGMENT_COLORS[2])];
}

function createSensorBox(position, mounting) {
  const rings = [-0.007, 0.007].map((z) => ring([0, 0, z], 0.03, 0.021, 4));
  return loft(rings.map((points) => points.map((point) => plus(position, rotate(mounting, point)))), [255, 214, 92]);
}

function createTrunk() {
  const levels = [[0, 0.06, 0.1], [0.16, 0.085, 0.13], [0.3, 0.085, 0.15], [0.38, 0.05, 0.12]];
  return [loft(levels.map(([z, depth, width]) => ring([0, 0, z], depth, width, 16)), SEGMENT_COLORS[2])];
}

function bodyShapes({ segments, heel, toe }) {
  return segments.map(({ kind, side, length, mounting, sensorPosition }) => {
    const solids = {
      pelvis: () => createPelvis(length),
      thigh: () => createBone(length, 0.06, SEGMENT_COLORS[side]),
      shank: () => createBone(length, 0.046, SEGMENT_COLORS[side]),
      foot: () => createFoot(heel, toe, SEGMENT_COLORS[side]),
      trunk: createTrunk,
    }[kind]();
    return sensorPosition.every(Number.isFinite) ? [...solids, createSensorBox(sensorPosition, mounting)] : solids;
  });
}
