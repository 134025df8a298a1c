// Draws a chart's parts as SVG. They have classes and no styles, so the theme colors them.
// A plot is { left, right, top, bottom } in pixels, with x of a time and y of a value.
import { dayLength } from "./ticks.js";

/** Makes an SVG element. */
export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat(Infinity));
  return element;
}

/** The grid, with the labels of both axes. */
export function drawAxes(timeTicks, valueTicks, plot) {
  // A label at either end turns inwards, so that it is not cut off.
  const anchor = (x) => {
    if (x > plot.right - 16) return "end";
    return x < plot.left + 1 ? "start" : "middle";
  };
  return [
    valueTicks.map(({ value, text }) => [
      svg("line", { class: "grid", x1: plot.left, x2: plot.right, y1: plot.y(value), y2: plot.y(value) }),
      svg("text", { class: "value-tick", x: plot.left - 8, y: plot.y(value) + 4, "text-anchor": "end" }, text),
    ]),
    timeTicks.map(({ value, text }) =>
      svg(
        "text",
        { class: "time-tick", x: plot.x(value), y: plot.bottom + 18, "text-anchor": anchor(plot.x(value)) },
        text,
      ),
    ),
  ];
}

/** A line for each series, with a tint below it. One that is zero throughout is left out, or it would cover the others. */
export function drawLines({ series, points }, plot) {
  return series.map(({ tone }, i) => {
    if (points.every(({ values }) => values[i] === 0)) return [];
    const line = `M${points.map(({ at, values }) => `${plot.x(at)},${plot.y(values[i])}`).join("L")}`;
    return [
      svg("path", { class: `area ${tone}`, d: `${line}V${plot.bottom}H${plot.x(points[0].at)}Z` }),
      svg("path", { class: `line ${tone}`, d: line }),
    ];
  });
}

/** A bar for each day, with the first series at the bottom. */
export function drawBars({ series, points, from }, plot) {
  const dayWidth = plot.x(from + dayLength) - plot.left;
  const width = Math.min(48, dayWidth * 0.76);
  return points.map(({ at, values }) => {
    const x = plot.x(at) + (dayWidth - width) / 2;
    let sum = 0;
    return values.map((value, i) => {
      if (value <= 0) return [];
      const bottom = plot.y(sum);
      sum += value;
      // A day with little use must not look like one with none.
      const height = Math.max(1, bottom - plot.y(sum));
      return svg("rect", { class: `bar ${series[i].tone}`, x, y: bottom - height, width, height });
    });
  });
}
