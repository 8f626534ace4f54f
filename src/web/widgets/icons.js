import { svg } from "../lib/dom.js";

const ring = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;

// Strokes on a grid of 16.
const PATHS = {
  alert: "M8 2 14.5 13.5h-13zM8 6.5v3M8 11.5v.1",
  ban: `${ring(8, 8, 6)}M3.8 3.8l8.4 8.4`,
  check: "M3 8.5l3.2 3.2L13 4.8",
  checkpoint: "M4 14V2.5h8.5l-2 3 2 3H4",
  chevron: "M6 4l4 4-4 4",
  clock: `${ring(8, 8, 6)}M8 4.8V8l2.2 1.4`,
  close: "M4 4l8 8M12 4l-8 8",
  columns: "M2.5 3h11v10h-11zM6.2 3v10M9.8 3v10",
  compare: "M2.5 5h11M11 2.5 13.5 5 11 7.5M13.5 11h-11M5 8.5 2.5 11 5 13.5",
  copy: "M5.5 5.5h8v8h-8zM3 10.5h-.5v-8h8V3",
  corpus: "M3 4a5 2 0 1 0 10 0A5 2 0 1 0 3 4v8a5 2 0 0 0 10 0V4M3 8a5 2 0 0 0 10 0",
  download: "M8 2.5v8M4.8 7.5 8 10.7l3.2-3.2M3 13.5h10",
  encoded: "M6.5 2.5l-1.5 11M11 2.5l-1.5 11M3 5.8h10.5M2.5 10.2H13",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  flask: "M5.5 2h5M6.5 2v4.5L3 12.6A1 1 0 0 0 3.9 14h8.2a1 1 0 0 0 .9-1.4L9.5 6.5V2M4.7 10h6.6",
  group: "M8 2 2 5.2l6 3.2 6-3.2zM2 8.2l6 3.2 6-3.2M2 11.2l6 3.2 6-3.2",
  key: `${ring(5, 11, 2.8)}M7 9l6.5-6.5M11 5l2 2`,
  leave: "M6.5 2.5h-4v11h4M6.5 8H14M11 5l3 3-3 3",
  lineage: `${ring(3.2, 8, 1.7)}${ring(12.8, 3.8, 1.7)}${ring(12.8, 12.2, 1.7)}M5 8c3.5 0 2.5-4.2 6-4.2M5 8c3.5 0 2.5 4.2 6 4.2`,
  minus: "M3.5 8h9",
  model: "M8 1.8l5.5 3v6.4l-5.5 3-5.5-3V4.8zM2.5 4.8 8 7.9l5.5-3.1M8 7.9v6.3",
  other: "M8 2l6 6-6 6-6-6z",
  overview: "M2.5 13.5v-4M6.2 13.5v-7.5M9.8 13.5V8M13.5 13.5v-11",
  pencil: "M2.5 13.5l.7-3.2 7.8-7.8 2.5 2.5-7.8 7.8zM9.5 4l2.5 2.5",
  pin: "M5.5 2h5M6.2 2v4L4 9.5h8L9.8 6V2M8 9.5V14",
  plus: "M3.5 8h9M8 3.5v9",
  preprocessed: "M2.2 3h11.6L9.5 8.3V13l-3-1.5V8.3z",
  results: "M2.5 3h11v10h-11zM2.5 6.3h11M2.5 9.7h11M6.5 3v10",
  resume: "M2.5 3.5v9M6 3.5l7.5 4.5L6 12.5z",
  run: "M4.5 2.8 13 8l-8.5 5.2z",
  search: `${ring(7, 7, 4.5)}M10.3 10.3 14 14`,
  tag: "M2.5 2.5h5.2l6 6-5.2 5.2-6-6zM5.4 5.4v.1",
  theme: `${ring(8, 8, 6)}M8 2v12M8 5.5l3-2.5M8 9l5.2-4M8 12.5l6-4.5`,
};

export const icon = (name) =>
  svg("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
