// The player, which ties the views to one clock.

const KEY_STEPS_S = { ArrowLeft: -1, ArrowRight: 1 };
const SHIFT_STEP_FACTOR = 0.01;

const data = await loadData();
const tabs = [...element("tabs").children];
const player = { time: 0, tab: tabs[0]?.dataset.tab, lastTick: undefined, request: undefined };
const timeline = new Timeline(data, seek);
const skeleton = element("skeleton") && new SkeletonView(data, draw);
const strideList = element("strides") && new StrideList(data.strides, goTo);

function draw() {
  element("scrub").value = player.time;
  element("clock").value = element("scrub").ariaValueText = `${player.time.toFixed(2)} s`;
  for (const tab of tabs) tab.setAttribute("aria-pressed", tab.dataset.tab === player.tab);
  timeline.draw(element("charts"), player.time, player.tab);
  skeleton?.draw(player.time);
}

function drawAll() {
  timeline.drawOverview();
  draw();
}

function seek(time, { recenter = true } = {}) {
  player.time = clamp(time, 0, data.duration);
  if (recenter) timeline.center(player.time, +element("span").value);
  draw();
}

/** Seek from elsewhere on the page. */
function goTo(time) {
  seek(time);
  element("player").scrollIntoView({ block: "nearest" });
}

function tick(now) {
  seek(player.time + (element("speed").value * (now - (player.lastTick ?? now))) / 1000);
  player.lastTick = now;
  if (player.time < data.duration) player.request = requestAnimationFrame(tick);
  else togglePlay();
}

function togglePlay() {
  const wasPlaying = player.request !== undefined;
  cancelAnimationFrame(player.request);
  if (!wasPlaying && player.time >= data.duration) player.time = 0;
  player.request = wasPlaying ? undefined : requestAnimationFrame(tick);
  player.lastTick = undefined;
  element("play").textContent = wasPlaying ? "Play" : "Pause";
}

function handlePlayerKey(event) {
  if (event.defaultPrevented || event.altKey || event.ctrlKey || event.metaKey || event.target.matches("select")) return;
  if (event.key in KEY_STEPS_S) seek(player.time + KEY_STEPS_S[event.key] * (event.shiftKey ? SHIFT_STEP_FACTOR : 1));
  else if (event.key === " " && !event.target.matches("button")) togglePlay();
  else return;
  event.preventDefault();
}

/** The middle one of the steady heel strikes, of all heel strikes, or of the frames with an angle. */
function getInitialTime() {
  const steady = data.strides.start.filter((_, i) => data.strides.steady[i]);
  const strikes = steady.length ? steady : data.strides.start;
  if (strikes.length) return strikes[strikes.length >> 1];
  const withAngle = data.time.filter((_, frame) => data.angles.some((values) => Number.isFinite(values[frame])));
  return withAngle[withAngle.length >> 1] ?? 0;
}

/** No resize event arrives during print layout, so the class `printing` applies the paper's sizes first. */
function preparePrint() {
  if (isPrinting()) return;
  document.body.classList.add("printing");
  drawAll();
  for (const tab of tabs.map(({ dataset }) => dataset.tab)) {
    if (tab !== player.tab && tab !== "strides") timeline.draw(appendElement(element("other-tabs"), "canvas"), player.time, tab);
  }
  if (!strideList) return;
  const { range } = timeline;
  timeline.center(0, Infinity);
  timeline.draw(appendElement(element("stride-appendix"), "canvas"), NaN, "strides");
  timeline.range = range;
  strideList.appendPrintedTables(element("stride-appendix"));
}

function finishPrint() {
  document.body.classList.remove("printing");
  for (const id of ["other-tabs", "stride-appendix"]) element(id).replaceChildren();
  drawAll();
}

element("play").onclick = togglePlay;
element("player").onkeydown = handlePlayerKey;
element("scrub").max = data.duration;
element("scrub").oninput = ({ target }) => seek(+target.value);
// The native slider seeks at the start of a touch. That is undone if the touch becomes a scroll.
element("scrub").onpointerdown = ({ target }) => {
  const { time } = player;
  target.onpointercancel = () => seek(time);
};
element("span").value = data.jointGroups.length ? "6" : "Infinity";
element("span").onchange = () => seek(player.time);
for (const tab of tabs) {
  tab.onclick = () => {
    player.tab = tab.dataset.tab;
    draw();
  };
}
for (const link of document.querySelectorAll("a[data-time]")) {
  link.onclick = (event) => {
    event.preventDefault();
    goTo(+link.dataset.time);
  };
}
for (const { order, label } of listAngles(data.cycles)) {
  const cycles = data.cycles.filter((cycle) => cycle.order === order);
  appendCycleFigure(element("cycles"), label, cycles, computeCycleRange(cycles));
}
addEventListener("beforeprint", preparePrint);
addEventListener("afterprint", finishPrint);
element("problem").remove();
seek(getInitialTime());
new ResizeObserver(drawAll).observe(element("player"));
