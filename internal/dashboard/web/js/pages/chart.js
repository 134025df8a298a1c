// Shows the SVG that the server drew, and reads out the point under the pointer or the arrow keys.
import { fill, h } from "../dom.js";
import { count } from "../format.js";
import { empty } from "../widgets.js";

export const series = [
  { key: "allowed", name: "Allowed", tone: "allowed" },
  { key: "refused", name: "Refused", tone: "refused" },
  { key: "would_refuse", name: "Would be refused", tone: "would-refuse" },
];

// The chart holds only numbers, and is parsed as XML into a document that runs nothing.
const asIs = { createHTML: (svg) => svg };
const policy = globalThis.trustedTypes?.createPolicy("chart", asIs) ?? asIs;

export function liveChart() {
  const picture = h(".chart");
  const cursor = h(".cursor", { hidden: true });
  let rates = [];
  let seconds = 1;
  let place = null; // from 0 at the left to 1 at the right

  const plot = () => picture.querySelector(".plot")?.getBoundingClientRect();
  const placeOf = (rate) => 1 - (new Date(rates.at(-1).at) - new Date(rate.at)) / 1000 / seconds;

  function point(at) {
    place = at;
    cursor.hidden = place === null || !plot();
    if (cursor.hidden) return;
    const rate = rates.reduce((best, next) => (Math.abs(placeOf(next) - place) < Math.abs(placeOf(best) - place) ? next : best));
    cursor.style.left = `${plot().left - element.getBoundingClientRect().left + Math.max(0, placeOf(rate)) * plot().width}px`;
    cursor.classList.toggle("flipped", placeOf(rate) > 0.5);
    fill(cursor, h(".readout", h("strong", new Date(rate.at).toLocaleTimeString()),
      series.map(({ key, name, tone }) => h(".row", h(`span.dot.${tone}`), `${name}: ${count(Math.round(rate[key] * 10) / 10)}/s`))));
  }

  const element = h(".chart", {
    tabindex: 0, role: "group", "aria-label": "Requests a second. The arrow keys read out values.",
    onpointermove: ({ clientX }) => plot() && point((clientX - plot().left) / plot().width),
    onpointerleave: () => point(null),
    onblur: () => point(null),
    onkeydown({ key }) {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
      if (step) point(Math.min(1, Math.max(0, (place ?? 1) + step / 60)));
    },
  }, picture, cursor);

  function update(report, span) {
    [rates, seconds] = [report.rates, span];
    fill(picture, report.chart
      ? new DOMParser().parseFromString(policy.createHTML(report.chart), "image/svg+xml").documentElement
      : empty("Collecting the first points", "This replica has only just started."));
    point(place);
  }

  return { element, update, width: () => Math.min(4000, Math.max(200, element.clientWidth)) };
}
