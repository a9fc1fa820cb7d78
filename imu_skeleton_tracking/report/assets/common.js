// What all scripts share. Sides are 0 (right), 1 (left) and 2 (midline).

const element = (id) => document.getElementById(id);
const style = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const formatNumber = (value, digits) =>
  Number.isFinite(value) ? value.toFixed(digits).replace(/^-(?=[0.]*$)/, "").replace("-", "−") : "–";
const parseData = () => JSON.parse(element("data").textContent, (_, value) => value ?? NaN);

// The sides differ in letter, line and marker as well as in colour.
const SIDES = [
  { name: "right", label: "Right", letter: "R", color: style("right"), dash: [] },
  { name: "left", label: "Left", letter: "L", color: style("left"), dash: [6, 3] },
  { name: "center", label: "Midline", letter: "", color: style("ink"), dash: [] },
];

/** Append an HTML element with the given properties, and return it. */
function appendElement(parent, tagName, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tagName), properties));
}
