// Draws each <figure> from the JSON inside it. The types mirror chart.go.

/** @typedef {"rate" | "ms" | "seconds" | "nines" | "bytes" | "share" | ""} Unit */
/** @typedef {{label: string, unit: Unit, log: boolean, ticks?: number[]}} Axis */
/** @typedef {{label: string, at: number, colour: string, low: number, high: number}} Mark */
/**
 * @typedef {object} Series
 * @property {string} label
 * @property {string} colour
 * @property {boolean} dashed
 * @property {boolean} dots
 * @property {boolean} guide
 * @property {number[]} x
 * @property {(number | null)[]} y
 * @property {{x: number, low: number, high: number}[]} [bars]
 * @property {boolean} [loose]
 */
/** @typedef {{x: Axis, y: Axis, series: Series[], marks?: Mark[], limits?: Mark[]}} Chart */
/** @typedef {[number, number]} Range */
/** @typedef {{mark: Mark, left: number, right: number, lane: number}} Placed */

const AXIS_WIDTH = 60;
const AXIS_HEIGHT = 28;
const RIGHT_MARGIN = 18;
const LANE_HEIGHT = 17;
// The highest tick's label reaches this far above the plot.
const TICK_OVERHANG = 6;
const FONT = `12px ${getComputedStyle(document.body).fontFamily}`;

const threeDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} value */
function plain(value) {
  return (Math.abs(value) >= 100 ? whole : threeDigits).format(value);
}

/** @type {Record<Unit, (value: number) => string>} */
const formats = {
  "": plain,
  rate: (value) => `${plain(value)}/s`,
  ms: (value) => {
    if (value < 1) return `${plain(value * 1000)} µs`;
    return value < 1000 ? `${plain(value)} ms` : `${plain(value / 1000)} s`;
  },
  seconds: (value) => {
    if (value < 120) return `${plain(value)} s`;
    const clock = new Date(Math.round(value) * 1000).toISOString().slice(value < 3600 ? 14 : 11, 19);
    return (value >= 86400 ? `${Math.floor(value / 86400)}d ` : "") + clock.replace(/^0/, "");
  },
  bytes: (value) => {
    const power = Math.min(Math.max(Math.floor(Math.log10(value) / 3), 0), 3);
    return `${plain(value / 1000 ** power)} ${["B", "kB", "MB", "GB"][power]}`;
  },
  share: (value) => `${plain(value * 100)}%`,
  nines: (value) => `p${Number((100 - 100 / 10 ** value).toFixed(Math.max(Math.ceil(value) - 1, 0)))}`,
};

const TIME_STEPS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200, 86400];
const NINES = [Math.log10(2), 1, 2, 3, 4, 5];

/**
 * @param {Unit} unit
 * @param {number[]} values
 */
function tickLabels(unit, values) {
  if (unit !== "rate" && unit !== "") return values.map(formats[unit]);
  const digits = Math.max(...values) >= 10000 ? compact.format : plain;
  return values.map((value) => digits(value) + (unit === "rate" ? "/s" : ""));
}

/** @param {string} name */
function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/**
 * Appends an element. Text from results only ever enters the page here.
 * @param {HTMLElement} parent
 * @param {string} tag
 * @param {string} className
 * @param {Partial<CSSStyleDeclaration>} style
 */
function append(parent, tag, className, style = {}, text = "") {
  const child = Object.assign(document.createElement(tag), { className, textContent: text });
  Object.assign(child.style, style);
  return parent.appendChild(child);
}

/**
 * Returns 1, 2, 5, 10, 20... from just below low to just above high.
 * @param {number} low
 * @param {number} high
 */
function ladder(low, high) {
  const rungs = [];
  for (let power = Math.floor(Math.log10(low)); power <= Math.ceil(Math.log10(high)); power++) {
    rungs.push(...[1, 2, 5].map((digit) => Number(`${digit}e${power}`)));
  }
  return rungs.slice(Math.max(rungs.findLastIndex((rung) => rung <= low), 0), rungs.findIndex((rung) => rung >= high) + 1);
}

/**
 * @param {Chart} chart
 * @returns {Range}
 */
function xRange(chart) {
  const ends = [...chart.series.map((s) => s.x[s.x.length - 1]), ...(chart.marks ?? []).map((m) => Math.max(m.at, m.high))];
  const room = chart.series.some((s) => s.dots) ? 1.03 : 1;
  const first = Math.min(...chart.series.map((s) => s.x[0]));
  if (chart.x.log) return [first / 1.25, Math.max(...ends) * 1.25];
  return [Math.min(first, 0), Math.max(...ends, 0) * room || 1];
}

/**
 * @param {Chart} chart
 * @returns {Range}
 */
function yRange(chart) {
  const values = chart.series.flatMap((s) => (s.guide ? [] : s.y.filter((y) => y !== null)));
  values.push(...(chart.limits ?? []).map((limit) => limit.at));
  const peak = values.reduce((a, b) => Math.max(a, b), 0);
  // A wide interval may run off the chart, so that it does not flatten the lines.
  const bars = chart.series.flatMap((s) => s.bars ?? []);
  const highest = bars.reduce((a, bar) => Math.max(a, Math.min(bar.high, peak * 1.4)), peak * 1.12) || 1;
  if (!chart.y.log) return [values.reduce((a, b) => Math.min(a, b), 0) * 1.12, highest];
  const rungs = ladder(values.reduce((a, b) => Math.min(a, b), highest) / 1.12, highest);
  return [rungs[0], rungs[rungs.length - 1]];
}

/**
 * Puts each label to the left of its line, and above any that it would touch.
 * The labels form a staircase, so no line runs through one.
 * @param {Mark[]} marks
 * @param {(x: number) => number} toPixels
 */
function placeLabels(marks, toPixels) {
  const ruler = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));
  ruler.font = `600 ${FONT}`;
  /** @type {Placed[]} */
  const placed = [];
  for (const mark of marks.toSorted((a, b) => a.at - b.at)) {
    const width = ruler.measureText(mark.label).width + 5;
    const left = Math.max(toPixels(mark.at) - width, -AXIS_WIDTH + 8);
    const inTheWay = placed.filter((other) => other.right + 6 > left);
    placed.push({ mark, left, right: left + width, lane: Math.max(-1, ...inTheWay.map((other) => other.lane)) + 1 });
  }
  return placed;
}

/**
 * @param {uPlot} plot
 * @param {Placed[]} placed
 * @param {Mark[]} limits
 */
function drawMarks(plot, placed, limits) {
  for (const { mark, left, lane } of placed) {
    const top = `${-(lane + 1) * LANE_HEIGHT - TICK_OVERHANG}px`;
    if (mark.high > 0) {
      const [low, high] = [plot.valToPos(mark.low, "x"), plot.valToPos(mark.high, "x")];
      append(plot.over, "div", `band ${mark.colour}`, { left: `${low}px`, width: `${high - low}px` });
    }
    append(plot.over, "div", `mark ${mark.colour}`, { top, left: `${plot.valToPos(mark.at, "x")}px` });
    append(plot.over, "div", `mark-label ${mark.colour}`, { top, left: `${left}px` }, mark.label);
  }
  for (const limit of limits) {
    append(plot.over, "div", `limit ${limit.colour}`, { top: `${plot.valToPos(limit.at, "y")}px` });
  }
}

/**
 * @param {uPlot} plot
 * @param {Chart} chart
 */
function showTooltip(plot, chart) {
  plot.over.querySelector(".tooltip")?.remove();
  const { idx, left = -1 } = plot.cursor;
  if (idx === null || idx === undefined || left < 0) return;
  const rows = chart.series.flatMap((series, i) => {
    const value = plot.data[i + 1][idx];
    return typeof value === "number" && !series.guide ? [{ series, value }] : [];
  });
  if (rows.length === 0) return;
  const side = left > plot.over.clientWidth / 2 ? { left: "6px" } : { right: "6px" };
  const tooltip = append(plot.over, "div", "tooltip", side, `At ${formats[chart.x.unit](plot.data[0][idx])}`);
  for (const { series, value } of rows) {
    const row = append(tooltip, "div", series.colour);
    append(row, "i", "swatch");
    append(row, "span", "", {}, series.label);
    append(row, "b", "", {}, formats[chart.y.unit](value));
  }
}

/**
 * Lifts the pen at a gap. uPlot draws across and clips, which leaves slivers of
 * a steep line.
 * @param {uPlot} plot
 * @param {Series} series
 */
function outline(plot, series) {
  const stroke = new Path2D();
  const [across, up] = ["x", "y"].map((scale) => (/** @type {number} */ at) => Math.round(plot.valToPos(at, scale, true)));
  series.y.forEach((y, i) => {
    if (y === null || series.loose) return;
    const pen = i > 0 && series.y[i - 1] !== null ? "lineTo" : "moveTo";
    stroke[pen](across(series.x[i]), up(y));
  });
  const { min = 0, max = Infinity } = plot.scales.y;
  for (const bar of series.bars ?? []) {
    stroke.moveTo(across(bar.x), up(Math.max(bar.low, min)));
    stroke.lineTo(across(bar.x), up(Math.min(bar.high, max)));
  }
  return { stroke, flags: 0 };
}

/**
 * @param {Series} series
 * @returns {uPlot.Series}
 */
function seriesOptions(series) {
  const stroke = colour(series.colour);
  return {
    stroke,
    width: series.colour === "grey" ? 1.25 : 2,
    dash: series.dashed ? [5 * devicePixelRatio, 4 * devicePixelRatio] : undefined,
    paths: (plot) => outline(plot, series),
    points: { show: series.dots || series.x.length === 1, size: 6, fill: stroke },
  };
}

/**
 * @param {Axis} axis
 * @returns {uPlot.Axis}
 */
function axisOptions(axis) {
  /** @type {uPlot.Axis} */
  const options = {
    font: FONT,
    stroke: colour("muted"),
    grid: { stroke: colour("grid"), width: 1 },
    ticks: { show: false },
    values: (_plot, values) => tickLabels(axis.unit, values),
  };
  if (axis.unit === "seconds") options.incrs = TIME_STEPS;
  if (axis.unit === "nines") {
    // The median's label needs room beside p90's.
    options.splits = (plot, _axis, _low, high) => NINES.filter((at) => at <= high && (at >= 1 || plot.width > 100 * high));
  }
  if (axis.ticks) {
    options.splits = () => axis.ticks ?? [];
    options.filter = (_plot, values) => values;
  } else if (axis.log) {
    options.filter = (_plot, values) => values;
    options.splits = (_plot, _axis, low, high) => {
      const rungs = ladder(low, high);
      return rungs.length > 8 ? rungs.filter((rung) => rung.toExponential().startsWith("1")) : rungs;
    };
  }
  return options;
}

/**
 * @param {HTMLElement} holder
 * @param {Chart} chart
 */
function draw(holder, chart) {
  const width = holder.clientWidth;
  const [x, y] = [xRange(chart), yRange(chart)];
  const placed = placeLabels(chart.marks ?? [], (at) => ((at - x[0]) / (x[1] - x[0])) * (width - AXIS_WIDTH - RIGHT_MARGIN));
  const top = Math.max(10, ...placed.map(({ lane }) => (lane + 1) * LANE_HEIGHT + TICK_OVERHANG + 2));
  /** @type {uPlot.Options} */
  const options = {
    width,
    height: top + AXIS_HEIGHT + (width < 420 ? 190 : 250),
    padding: [top, RIGHT_MARGIN, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false, y: false }, points: { size: 9 } },
    scales: { x: { time: false, distr: chart.x.log ? 3 : 1, range: () => x }, y: { distr: chart.y.log ? 3 : 1, range: () => y } },
    axes: [
      { ...axisOptions(chart.x), size: AXIS_HEIGHT, space: 56, grid: { show: false }, border: { show: true, stroke: colour("rule"), width: 1 } },
      { ...axisOptions(chart.y), size: AXIS_WIDTH, space: 40 },
    ],
    series: [{}, ...chart.series.map(seriesOptions)],
    hooks: {
      ready: [(plot) => drawMarks(plot, placed, chart.limits ?? [])],
      setCursor: [(plot) => showTooltip(plot, chart)],
    },
  };
  return new uPlot(options, uPlot.join(chart.series.map((series) => [series.x, series.y])), holder);
}

// A canvas keeps its pixels, so a new width or colour scheme means a new chart.
for (const figure of document.querySelectorAll("figure")) {
  const holder = /** @type {HTMLElement} */ (figure.querySelector(".plot"));
  /** @type {Chart} */
  const chart = JSON.parse(figure.querySelector("script")?.textContent ?? "");
  // Grey lines are there to compare with, so they go underneath.
  chart.series.sort((a, b) => Number(b.colour === "grey") - Number(a.colour === "grey"));
  let plot = draw(holder, chart);
  const redraw = () => {
    plot.destroy();
    plot = draw(holder, chart);
  };
  new ResizeObserver(() => {
    if (holder.clientWidth > 0 && holder.clientWidth !== plot.width) requestAnimationFrame(redraw);
  }).observe(holder);
  matchMedia("screen and (prefers-color-scheme: dark)").addEventListener("change", redraw);
}
