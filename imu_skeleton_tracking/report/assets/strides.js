// The stride table: a page of rows on screen, and all rows in print.

const PAGE_ROW_COUNT = 200;

/** The columns that identify a stride, and the others. `getText` takes a stride's index. */
function createStrideColumns({ foot, start, toeOff, end, steady, columns }) {
  const createNumericColumn = ({ label, unit, digits, values }) => ({ label, unit, getText: (i) => formatNumber(values[i], digits) });
  const createTimeColumn = (label, values) => createNumericColumn({ label, unit: "s", digits: 2, values });
  return {
    keyColumns: [
      { label: "No.", getText: (i) => i + 1 },
      { label: "Side", getText: (i) => SIDES[foot[i]].label },
      createTimeColumn("Heel strike", start),
    ],
    valueColumns: [
      { label: "Steady", getText: (i) => (steady[i] ? "yes" : "no") },
      ...columns.map(createNumericColumn),
      ...(toeOff.some(Number.isFinite) ? [createTimeColumn("Toe-off", toeOff)] : []),
      createTimeColumn("Next heel strike", end),
    ],
  };
}

/** Replace the content of `table` by the strides from index `first` to before `last`. */
function fillStrideTable(table, strides, columns, first, last) {
  table.replaceChildren();
  table.classList.add("strides");
  const header = table.createTHead().insertRow();
  for (const { label, unit = "" } of columns) {
    appendElement(appendElement(header, "th", { textContent: label }), "small", { textContent: unit });
  }
  const body = table.createTBody();
  for (let i = first; i < last; i++) {
    const row = appendElement(body, "tr", { className: strides.steady[i] ? "" : "unsteady" });
    for (const { getText } of columns) appendElement(row, "td", { textContent: getText(i) });
    row.cells[1].className = SIDES[strides.foot[i]].name;
  }
}

class StrideList {
  /** `goTo` takes the time of the stride that the user has chosen. */
  constructor(strides, goTo) {
    Object.assign(this, { strides, goTo, ...createStrideColumns(strides), table: element("strides") });
    this.table.onclick = ({ target }) => this.activateRow(target.closest("tbody tr"));
    this.table.onkeydown = (event) => this.handleKey(event);
    element("previous").onclick = () => this.showPage(this.first - PAGE_ROW_COUNT);
    element("next").onclick = () => this.showPage(this.first + PAGE_ROW_COUNT);
    this.showPage(0);
  }

  showPage(first) {
    const count = this.strides.foot.length;
    const last = Math.min(first + PAGE_ROW_COUNT, count);
    fillStrideTable(this.table, this.strides, [...this.keyColumns, ...this.valueColumns], first, last);
    Object.assign(this, { first, rows: [...this.table.tBodies[0].rows] });
    // A roving tabindex: the whole table is one tab stop.
    this.rows.forEach((row, index) => (row.tabIndex = index ? -1 : 0));
    element("pager").hidden = count <= PAGE_ROW_COUNT;
    element("page").value = `${first + 1}–${last} of ${count}`;
    element("previous").disabled = first === 0;
    element("next").disabled = last === count;
  }

  focusStride(index) {
    const offset = index % PAGE_ROW_COUNT;
    if (index - offset !== this.first) this.showPage(index - offset);
    this.rows.forEach((row, i) => (row.tabIndex = i === offset ? 0 : -1));
    this.rows[offset].focus();
  }

  activateRow(row) {
    if (!row) return;
    this.focusStride(this.first + row.sectionRowIndex);
    this.goTo(this.strides.start[this.first + row.sectionRowIndex]);
  }

  handleKey(event) {
    const step = { ArrowUp: -1, ArrowDown: 1, PageUp: -10, PageDown: 10, Home: -Infinity, End: Infinity }[event.key];
    if (step) this.focusStride(clamp(this.first + event.target.sectionRowIndex + step, 0, this.strides.foot.length - 1));
    else if (event.key === "Enter" || event.key === " ") this.activateRow(event.target);
    else return;
    event.preventDefault();
  }

  /** Split the columns into parts that each fit into `parent` after the key columns. */
  splitColumns(parent) {
    const { strides, keyColumns, valueColumns } = this;
    const getLongestText = ({ getText }) => strides.foot.map((_, i) => `${getText(i)}`).reduce((a, b) => (b.length > a.length ? b : a));
    const samples = [...keyColumns, ...valueColumns].map((column) => ({ ...column, getText: () => getLongestText(column) }));
    const probe = appendElement(parent, "table", { style: "width: min-content" });
    fillStrideTable(probe, strides, samples, 0, 1);
    const widths = [...probe.rows[0].cells].map((cell) => cell.offsetWidth + 1);
    probe.remove();
    const maxWidth = widths.splice(0, keyColumns.length).reduce((rest, width) => rest - width, parent.clientWidth);
    const parts = [];
    let partWidth = Infinity;
    valueColumns.forEach((column, index) => {
      partWidth += widths[index];
      if (partWidth > maxWidth) {
        parts.push([]);
        partWidth = widths[index];
      }
      parts.at(-1).push(column);
    });
    return parts;
  }

  appendPrintedTables(parent) {
    this.splitColumns(parent).forEach((columns, index, { length }) => {
      appendElement(parent, "h2", { textContent: length > 1 ? `Strides, part ${index + 1} of ${length}` : "Strides" });
      fillStrideTable(appendElement(parent, "table"), this.strides, [...this.keyColumns, ...columns], 0, this.strides.foot.length);
    });
  }
}
