// Axes and curves on a canvas.

const [INK, MUTED, LINE, WARNING] = ["ink", "muted", "line", "warning"].map(style);
const FONT = getComputedStyle(document.body).fontFamily;
const AXIS_WIDTH = 38;
const READOUT_WIDTH = 72;
const MAX_BAND_SAMPLES_PER_PIXEL = 10; // beyond this, the curve covers its band
const PRINT_PIXEL_RATIO = 3;

const isPrinting = () => document.body.classList.contains("printing");

/** Clear a canvas, and size it so that it is sharp and measured in CSS pixels. */
function prepareCanvas(canvas) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  const ratio = isPrinting() ? PRINT_PIXEL_RATIO : devicePixelRatio;
  canvas.width = Math.round(width * ratio);
  canvas.height = Math.round(height * ratio);
  const context = canvas.getContext("2d");
  context.scale(ratio, ratio);
  context.lineJoin = "round";
  return { context, width, height };
}

function drawText(context, text, x, y, { color = MUTED, align = "left", font = "11px", maxWidth } = {}) {
  Object.assign(context, { fillStyle: color, textAlign: align, textBaseline: "middle", font: `${font} ${FONT}` });
  context.fillText(text, x, y, maxWidth);
}

function drawLine(context, from, to, color, dash = []) {
  Object.assign(context, { strokeStyle: color, lineWidth: 1 });
  context.setLineDash(dash);
  context.beginPath();
  context.moveTo(...from);
  context.lineTo(...to);
  context.stroke();
  context.setLineDash([]);
}

class Chart {
  constructor(context, box, xRange, yRange) {
    Object.assign(this, { context, ...box, xRange, yRange });
  }

  x(value) {
    return this.left + ((value - this.xRange[0]) / (this.xRange[1] - this.xRange[0])) * (this.right - this.left);
  }

  y(value) {
    return this.bottom - ((value - this.yRange[0]) / (this.yRange[1] - this.yRange[0])) * (this.bottom - this.top);
  }

  /** The title, and one text for each side at the right. The title is condensed if both do not fit. */
  heading(title, entries = []) {
    const [y, font] = [this.top - 11, "600 12px"];
    const maxWidth = this.right - READOUT_WIDTH * entries.length;
    drawText(this.context, title, 0, y, { color: INK, font, maxWidth });
    entries.forEach(({ text, side }, index) => {
      const { letter, color } = SIDES[side];
      const x = this.right - READOUT_WIDTH * (entries.length - 1 - index);
      drawText(this.context, `${letter} ${text}`, x, y, { color, align: "right", font, maxWidth: READOUT_WIDTH - 4 });
    });
  }

  grid(unit = "") {
    for (const [value, label] of computeTicks(this.yRange, (this.bottom - this.top) / 28)) {
      const y = Math.round(this.y(value)) + 0.5;
      drawLine(this.context, [this.left, y], [this.right, y], value === 0 ? "#b9c1ce" : LINE);
      drawText(this.context, label + unit, this.left - 6, y, { align: "right" });
    }
  }

  xLabels(unit) {
    for (const [value, label] of computeTicks(this.xRange, (this.right - this.left) / 80)) {
      const x = this.x(value);
      drawText(this.context, label + unit, x, this.bottom + 12, { align: x > this.right - 16 ? "right" : "center" });
    }
  }

  mark(x, color, dash) {
    drawLine(this.context, [this.x(x), this.top], [this.x(x), this.bottom], color, dash);
  }

  shade(from, to, color) {
    const [left, right] = [from, to].map((x) => clamp(this.x(x), this.left, this.right));
    this.context.fillStyle = color;
    this.context.fillRect(left, this.top, Math.max(right - left, 1), this.bottom - this.top);
  }

  /** A line that breaks at NaN and at steps over `maxStep`. Each pixel column keeps its extremes. */
  curve(xs, ys, { color, dash }, maxStep) {
    const { context } = this;
    const [first, last] = this.xRange.map((x) => indexAt(xs, x));
    const samplesPerPixel = Math.max(1, Math.floor((last - first) / (this.right - this.left)));
    context.beginPath();
    for (let start = first, isConnected = false; start <= last; start += samplesPerPixel) {
      let [low, high] = [ys[start], ys[start]];
      const end = Math.min(start + samplesPerPixel - 1, last);
      for (let i = start + 1; i <= end; i++) {
        if (!(low <= ys[i])) low = Number.isNaN(ys[i]) ? low : ys[i];
        if (!(high >= ys[i])) high = Number.isNaN(ys[i]) ? high : ys[i];
      }
      if (!Number.isNaN(low)) {
        const x = Math.max(this.x(xs[start]), this.left);
        context[isConnected ? "lineTo" : "moveTo"](x, this.y(low));
        if (high > low) context.lineTo(x, this.y(high));
      }
      isConnected = !Number.isNaN(ys[end]) && xs[end + 1] - xs[end] <= maxStep;
    }
    Object.assign(context, { strokeStyle: samplesPerPixel > 2 ? `${color}99` : color, lineWidth: samplesPerPixel > 2 ? 1 : 1.8 });
    context.setLineDash(dash);
    context.stroke();
    context.setLineDash([]);
  }

  /** The area between two curves, with the same breaks as `curve`. */
  band(xs, [lows, highs], color, maxStep) {
    const { context } = this;
    const [first, last] = this.xRange.map((x) => indexAt(xs, x));
    if (last - first > MAX_BAND_SAMPLES_PER_PIXEL * (this.right - this.left)) return;
    const toPoint = (i, ys) => [Math.max(this.x(xs[i]), this.left), clamp(this.y(ys[i]), this.top, this.bottom)];
    context.beginPath();
    for (let start = first, end; start <= last; start = end + 1) {
      end = start;
      if (Number.isNaN(lows[start])) continue;
      context.moveTo(...toPoint(start, lows));
      while (end < last && !Number.isNaN(lows[end + 1]) && xs[end + 1] - xs[end] <= maxStep) context.lineTo(...toPoint(++end, lows));
      for (let i = end; i >= start; i--) context.lineTo(...toPoint(i, highs));
    }
    context.fillStyle = color;
    context.fill();
  }

  /** A disc, which is hollow for a side with a dashed line. */
  dot(x, y, { color, dash }, radius = 3.5) {
    if (x < this.xRange[0] || x > this.xRange[1]) return;
    const { context } = this;
    context.beginPath();
    context.arc(this.x(x), this.y(y), 0.8 * radius, 0, 2 * Math.PI);
    Object.assign(context, { fillStyle: dash.length ? "#fff" : color, strokeStyle: color, lineWidth: 0.4 * radius });
    context.fill();
    context.stroke();
  }
}
