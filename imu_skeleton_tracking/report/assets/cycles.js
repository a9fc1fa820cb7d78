// One angle over the gait cycle, as SVG in percentages: it fits any width, and prints as vectors.

const CYCLE_TICK_COUNT = 5;
const PEAK_HEADER = ["", "Max", "Min", "Range", "n"];

function appendSvgElement(parent, tagName, attributes, text = "") {
  const child = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tagName));
  for (const [name, value] of Object.entries(attributes)) child.setAttribute(name, value);
  child.textContent = text;
  return child;
}

const computeBounds = ({ mean, std }) => [-1, 1].map((sign) => mean.map((value, i) => value + sign * (std[i] || 0)));
const computeCycleRange = (cycles) => padRange(computeExtent(cycles.flatMap(computeBounds)), 20);

/** The maximum and the minimum of the mean curve, each with its position in % of the cycle. */
function findPeaks({ mean }) {
  const peaks = computeExtent([mean]).reverse();
  return peaks.map((value) => ({ value, percent: (100 * mean.indexOf(value)) / (mean.length - 1) }));
}

/** The distinct angles of `cycles`, in the order of joints and axes. */
function listAngles(cycles) {
  return [...new Map(cycles.map((cycle) => [cycle.order, cycle])).values()].sort((a, b) => a.order - b.order);
}

/** `baselines` are cycles of another trial, which are drawn in grey behind `cycles`. */
function appendCycleFigure(parent, title, cycles, range, baselines = []) {
  const figure = appendElement(parent, "figure");
  appendElement(figure, "figcaption", { textContent: title });
  if (!cycles.length) return appendElement(figure, "p", { textContent: "No stride has this angle." });
  const svg = appendSvgElement(figure, "svg", { role: "img", "aria-label": `${title} over the gait cycle` });
  const toY = (value) => (100 * (range[1] - value)) / (range[1] - range[0]);
  for (const [value, label] of computeTicks(range, CYCLE_TICK_COUNT)) {
    const y = `${toY(value)}%`;
    appendSvgElement(svg, "line", { class: value ? "grid" : "grid zero", x2: "100%", y1: y, y2: y });
    appendSvgElement(svg, "text", { x: -5, y, dy: "0.35em", "text-anchor": "end" }, `${label}°`);
  }
  for (const percent of [0, 25, 50, 75, 100]) {
    const attributes = { x: `${percent}%`, y: "100%", dy: "1.3em", "text-anchor": percent < 100 ? "middle" : "end" };
    appendSvgElement(svg, "text", attributes, percent < 100 ? percent : "100 %");
  }
  const plot = appendSvgElement(svg, "svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" });
  const toPoints = (values) => values.map((value, i) => `${(100 * i) / (values.length - 1)},${toY(value).toFixed(2)}`);
  for (const { mean, side } of baselines) {
    appendSvgElement(plot, "polyline", { class: `${SIDES[side].name} baseline`, points: toPoints(mean).join(" ") });
  }
  for (const cycle of cycles) {
    const [{ name }, [lows, highs]] = [SIDES[cycle.side], computeBounds(cycle).map(toPoints)];
    appendSvgElement(plot, "polygon", { class: name, points: [...lows, ...highs.reverse()].join(" ") });
    const toeOffPoints = Number.isNaN(cycle.toeOff) ? "" : `${cycle.toeOff},0 ${cycle.toeOff},100`;
    appendSvgElement(plot, "polyline", { class: `${name} toe-off`, points: toeOffPoints });
    appendSvgElement(plot, "polyline", { class: `${name} mean`, points: toPoints(cycle.mean).join(" ") });
    for (const { value, percent } of findPeaks(cycle)) {
      appendSvgElement(svg, "circle", { class: name, cx: `${percent}%`, cy: `${toY(value)}%`, r: 3 });
    }
  }
  appendPeakTable(figure, cycles);
  const uncertainties = cycles
    .filter(({ uncertainty }) => uncertainty > 0)
    .map(({ side, uncertainty }) => `${SIDES[side].letter} ± ${formatNumber(uncertainty, 1)}°`);
  if (uncertainties.length) appendElement(figure, "small", { textContent: `Uncertainty: ${uncertainties.join(", ")}` });
}

function appendPeakTable(figure, cycles) {
  const table = appendElement(figure, "table", { className: "peaks" });
  const header = table.createTHead().insertRow();
  for (const textContent of PEAK_HEADER) appendElement(header, "th", { textContent });
  const body = table.createTBody();
  for (const cycle of cycles) {
    const [row, peaks] = [body.insertRow(), findPeaks(cycle)];
    appendElement(row, "th", { className: SIDES[cycle.side].name, textContent: SIDES[cycle.side].letter });
    for (const { value, percent } of peaks) {
      const cell = appendElement(row, "td", { textContent: `${formatNumber(value, 1)}° ` });
      appendElement(cell, "small", { textContent: `${formatNumber(percent, 0)}%` });
    }
    row.insertCell().textContent = `${formatNumber(peaks[0].value - peaks[1].value, 1)}°`;
    row.insertCell().textContent = cycle.count;
  }
}
