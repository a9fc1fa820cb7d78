// The gait cycles of several trials: one row for each angle, and one column for each trial.

const trials = parseData();
for (const { order, label } of listAngles(trials.flat())) {
  const cyclesByTrial = trials.map((cycles) => cycles.filter((cycle) => cycle.order === order));
  const [row, range] = [appendElement(element("cycles"), "div", { className: "cycle-row" }), computeCycleRange(cyclesByTrial.flat())];
  cyclesByTrial.forEach((cycles, index) => {
    const baselines = index ? cyclesByTrial[0].filter(({ side }) => cycles.some((cycle) => cycle.side === side)) : [];
    appendCycleFigure(row, `${label}, trial ${index + 1}`, cycles, range, baselines);
  });
}
element("problem").remove();
