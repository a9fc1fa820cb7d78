// Angles, stride parameters and foot contact over time, and the overview under the slider.

const STRIDE_CHARTS = ["stride_length_m", "stride_time_s", "stance_share"];
const [TIME_AXIS_HEIGHT, CONTACT_ROW_HEIGHT] = [36, 13];

/** The [from, to] times in which any of the channels is unknown. */
function findGaps(time, channels) {
  const intervals = [];
  for (let i = 0; i < time.length; i++) {
    const next = time[i + 1] ?? time[i];
    if (next - time[i] <= MAX_FRAME_INTERVAL_S && !channels.some((values) => Number.isNaN(values[i]))) continue;
    if (intervals.at(-1)?.[1] === time[i]) intervals.at(-1)[1] = next;
    else intervals.push([time[i], next]);
  }
  return intervals;
}

class Timeline {
  constructor(data, seek) {
    Object.assign(this, { data, range: [0, 0] });
    this.jointGaps = data.jointGroups.map(({ joints }) => findGaps(data.time, joints.map((joint) => data.angles[angleIndex(joint, 0)])));
    this.bands = data.angles.map((values, index) => [-1, 1].map((sign) => values.map((value, i) => value + sign * data.angleStds[index][i])));
    this.extents = data.angles.map((values, index) => computeExtent([values, ...this.bands[index]]));
    this.strideColumns = data.strides.columns.filter(({ name }) => STRIDE_CHARTS.includes(name));
    const canvas = element("charts");
    const seekToPointer = ({ offsetX }) => {
      const fraction = clamp((offsetX - AXIS_WIDTH) / (canvas.clientWidth - AXIS_WIDTH), 0, 1);
      seek(this.range[0] + fraction * (this.range[1] - this.range[0]), { recenter: false });
    };
    // A touch may be the start of a scroll, so it seeks only once it has become a click.
    canvas.onclick = seekToPointer;
    canvas.onpointerdown = canvas.onpointermove = (event) => {
      if (event.pointerType !== "mouse") return;
      if (event.type === "pointerdown") canvas.setPointerCapture(event.pointerId);
      if (canvas.hasPointerCapture(event.pointerId)) seekToPointer(event);
    };
  }

  center(time, span) {
    const duration = Math.min(span, this.data.duration);
    const from = clamp(time - duration / 2, 0, this.data.duration - duration);
    this.range = [from, from + duration];
  }

  draw(canvas, time, tab) {
    const { context, width, height } = prepareCanvas(canvas);
    const { contacts, jointGroups } = this.data;
    const rowCount = tab === "strides" ? this.strideColumns.length : jointGroups.length;
    const chartsHeight = height - TIME_AXIS_HEIGHT - CONTACT_ROW_HEIGHT * contacts.length;
    const createBox = (top, bottom) => ({ left: AXIS_WIDTH, right: width, top, bottom });
    for (let row = 0; row < rowCount; row++) {
      const box = createBox((row * chartsHeight) / rowCount + 28, ((row + 1) * chartsHeight) / rowCount);
      const chart = tab === "strides" ? this.strideChart(context, box, row) : this.angleChart(context, box, row, +tab, time);
      chart.mark(time, INK);
    }
    contacts.forEach((contact, row) => {
      const top = chartsHeight + 14 + CONTACT_ROW_HEIGHT * row;
      const chart = new Chart(context, createBox(top, top + 9), this.range, [0, 1]);
      this.contactBars(chart, contact);
      chart.mark(time, INK);
      drawText(context, `${SIDES[contact.side].letter} foot`, AXIS_WIDTH - 4, top + 5, { font: "10px", align: "right" });
    });
    new Chart(context, createBox(0, height - 26), this.range, [0, 1]).xLabels(" s");
  }

  angleChart(context, box, row, axis, time) {
    const { data } = this;
    const { labels, joints } = data.jointGroups[row];
    const indices = joints.map((joint) => angleIndex(joint, axis));
    const chart = new Chart(context, box, this.range, padRange(computeExtent(indices.map((i) => this.extents[i])), 20));
    for (const [from, to] of this.jointGaps[row]) {
      if (to > this.range[0] && from < this.range[1]) chart.shade(from, to, `${WARNING}66`);
    }
    chart.grid("°");
    const entries = joints.map(({ side }, i) => {
      const values = data.angles[indices[i]];
      const value = values[frameAt(data, time)];
      chart.band(data.time, this.bands[indices[i]], `${SIDES[side].color}26`, MAX_FRAME_INTERVAL_S);
      chart.curve(data.time, values, SIDES[side], MAX_FRAME_INTERVAL_S);
      chart.dot(time, value, SIDES[side]);
      return { text: Number.isFinite(value) ? `${formatNumber(value, 1)}°` : "–", side };
    });
    chart.heading(labels[axis], entries);
    return chart;
  }

  strideChart(context, box, row) {
    const { foot, start, steady } = this.data.strides;
    const { label, unit, values } = this.strideColumns[row];
    const range = computeExtent([values]);
    const chart = new Chart(context, box, this.range, padRange(range, 0.2 * range[1] || 1));
    chart.grid();
    chart.heading(`${label}, ${unit}`);
    const radius = this.range[1] - this.range[0] > 200 ? 1.5 : 3.5;
    values.forEach((value, i) => {
      context.globalAlpha = steady[i] ? 1 : 0.35;
      chart.dot(start[i], value, SIDES[foot[i]], radius);
    });
    context.globalAlpha = 1;
    return chart;
  }

  contactBars(chart, { side, intervals: [start, contact] }) {
    if (!(start[0] <= chart.xRange[0])) chart.shade(0, start[0] ?? Infinity, WARNING);
    for (let i = indexAt(start, chart.xRange[0]); start[i] < chart.xRange[1]; i++) {
      if (contact[i] === 0) continue;
      chart.shade(start[i], start[i + 1] ?? Infinity, Number.isNaN(contact[i]) ? WARNING : `${SIDES[side].color}bb`);
    }
  }

  drawOverview() {
    const { context, width, height } = prepareCanvas(element("overview"));
    const chart = new Chart(context, { left: 2, right: width - 2, top: 0, bottom: height }, [0, this.data.duration], [0, 1]);
    for (const [from, to] of this.jointGaps.flat()) chart.shade(from, to, WARNING);
    const { foot, start } = this.data.strides;
    start.forEach((time, i) => chart.dot(time, foot[i] ? 0.32 : 0.68, SIDES[foot[i]], 2.5));
  }
}
