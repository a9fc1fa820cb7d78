// The embedded time series.

const angleIndex = (joint, axis) => 3 * joint.index + axis;
const MAX_FRAME_INTERVAL_S = 0.2; // frames further apart have a gap between them

/** The inverse of `encode_channels` in series.py: one array per channel, with NaN where unknown. */
async function decodeChannels({ channelCount, step, nanCode, base64 }, ArrayType = Float32Array) {
  const text = atob(base64);
  const compressed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) compressed[i] = text.charCodeAt(i);
  const stream = new Blob([compressed]).stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const stride = bytes.length / 4;
  const length = stride / channelCount;
  return Array.from({ length: channelCount }, (_, channel) => {
    const values = new ArrayType(length);
    for (let i = 0, offset = channel * length, code = 0; i < length; i++, offset++) {
      const zigzag =
        bytes[offset] | (bytes[offset + stride] << 8) | (bytes[offset + 2 * stride] << 16) | (bytes[offset + 3 * stride] << 24);
      code += (zigzag >>> 1) ^ -(zigzag & 1);
      values[i] = code === nanCode ? NaN : code * step;
    }
    return values;
  });
}

async function loadData() {
  const data = parseData();
  [data.time] = await decodeChannels(data.time, Float64Array);
  for (const name of ["angles", "angleStds", "wxyz", "position"]) data[name] = await decodeChannels(data[name]);
  for (const contact of data.contacts) contact.intervals = await decodeChannels(contact.intervals, Float64Array);
  data.duration = Math.max(data.time.at(-1), 0.01);
  return data;
}

/** The index of the last of the sorted `times` that is not after `time`, or 0. */
function indexAt(times, time) {
  let low = 0;
  for (let high = times.length - 1; low < high; ) {
    const middle = (low + high + 1) >> 1;
    if (times[middle] <= time + 1e-6) low = middle;
    else high = middle - 1;
  }
  return low;
}

/** The frame to show at `time`, or -1 within a gap. */
function frameAt(data, time) {
  const frame = indexAt(data.time, time);
  return time - data.time[frame] > MAX_FRAME_INTERVAL_S ? -1 : frame;
}
