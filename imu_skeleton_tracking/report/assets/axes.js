// Axis ranges and ticks.

/** The least and the greatest known value of several arrays. */
function computeExtent(arrays) {
  let [low, high] = [Infinity, -Infinity];
  for (const values of arrays) {
    for (let i = 0; i < values.length; i++) {
      if (values[i] < low) low = values[i];
      if (values[i] > high) high = values[i];
    }
  }
  return low <= high ? [low, high] : [0, 0];
}

/** A range with a margin, and at least `minWidth` wide, so that noise is not magnified. */
function padRange([low, high], minWidth) {
  const half = 0.55 * Math.max(high - low, minWidth);
  return [(low + high) / 2 - half, (low + high) / 2 + half];
}

/** About `count` round values within a range, and at least two, each with its label. */
function computeTicks([low, high], count) {
  const targetStep = (high - low) / Math.max(count, 1);
  const power = 10 ** Math.floor(Math.log10(targetStep));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= 0.75 * targetStep);
  const digits = Math.max(0, -Math.floor(Math.log10(step) + 1e-9));
  const marks = [];
  for (let n = Math.ceil(low / step); n * step <= high; n++) marks.push([n * step, formatNumber(n * step, digits)]);
  return marks.length < 2 ? computeTicks([low, high], Math.max(count, 1) + 1) : marks;
}
