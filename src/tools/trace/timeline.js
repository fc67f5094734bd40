// Draws the Chrome trace that timeline.html holds.
"use strict";
/** @typedef {{ph: string, name: string, cat: string, pid: number, tid: number, ts: number, dur: number, id: number, args: Record<string, string | number>}} TraceEvent */
/** @typedef {{event: TraceEvent, from: number, to: number}} Shape */
/** @typedef {{name: string, row: number, slices: Shape[], marks: Shape[]}} Track */
/** @typedef {{from: number, to: number, sender: Track, receiver: Track}} Arrow */

const [GUTTER, RULER, ROW, MARGIN, MOST_ARROWS] = [170, 26, 38, 16, 1500];
/** @type {Record<string, string>} */
const MARK_COLOURS = { trap: "#cf222e", steal: "#bf8700", send: "#0969da", recv: "#0969da" };
const byId = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
const chooser = /** @type {HTMLSelectElement} */ (byId("run"));
const even = /** @type {HTMLInputElement} */ (byId("even"));
const canvas = /** @type {HTMLCanvasElement} */ (byId("chart"));
const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
/** @type {{traceEvents: TraceEvent[], cutShort: boolean}} */
const trace = JSON.parse(byId("trace").textContent ?? "");

/** @type {Track[]} */ let tracks = [];
/** @type {Arrow[]} */ let arrows = [];
/** Every time at which something happens, in order. @type {number[]} */ let times = [];
/** The position at the left edge, positions a pixel, and pixels scrolled down. */
const view = { left: 0, scale: 1, top: 0 };

const chosenEvents = () => trace.traceEvents.filter((event) => event.pid === Number(chooser.value));
const nanos = (/** @type {number} */ micros) => Math.round(micros * 1000);
const x = (/** @type {number} */ position) => GUTTER + (position - view.left) / view.scale;
const y = (/** @type {Track} */ track) => RULER + (track.row + 0.5) * ROW - view.top;
const positionAt = (/** @type {number} */ pixel) => view.left + (pixel - GUTTER) * view.scale;

/** @param {number} time in nanoseconds @param {number} [grain] the least difference worth showing */
function timeText(time, grain = 1) {
  const [unit, name] = time >= 1e9 ? [1e9, "s"] : time >= 1e6 ? [1e6, "ms"] : [1e3, "µs"];
  return `${Number((time / unit).toFixed(Math.min(9, Math.max(0, Math.ceil(Math.log10(unit / grain))))))} ${name}`;
}

/** Lays the chosen run out. A position is a time, or with even spacing its rank among `times`. */
function load() {
  const events = chosenEvents();
  const timed = events.filter((event) => event.ph !== "M");
  times = [...new Set(timed.flatMap(({ ts, dur }) => [nanos(ts), nanos(ts + (dur ?? 0))]))].sort((a, b) => a - b);
  const ranks = new Map(times.map((time, rank) => [time, rank]));
  const position = (/** @type {number} */ micros) => (even.checked ? ranks.get(nanos(micros)) ?? 0 : nanos(micros));
  /** @type {Map<number, Track>} */ const byThread = new Map();
  /** @type {Map<number, {from: number, sender: Track}>} */ const sent = new Map();
  arrows = [];
  for (const event of events) {
    const track = byThread.get(event.tid) ?? { name: "", row: 0, slices: [], marks: [] };
    byThread.set(event.tid, track);
    const shape = { event, from: position(event.ts), to: position(event.ts + (event.dur ?? 0)) };
    const start = sent.get(event.id);
    if (event.name === "thread_name" && event.ph === "M") track.name = String(event.args.name);
    if (event.ph === "X") track.slices.push(shape);
    if (event.ph === "i") track.marks.push(shape);
    if (event.ph === "s") sent.set(event.id, { from: shape.from, sender: track });
    if (event.ph === "f" && start) arrows.push({ ...start, to: shape.from, receiver: track });
  }
  tracks = [...byThread].sort(([a], [b]) => a - b).map(([, track], row) => Object.assign(track, { row }));
  showAll();
}

function showAll() {
  const end = even.checked ? times.length - 1 : times.at(-1) ?? 0;
  view.scale = Math.max(end, 1) / Math.max(canvas.clientWidth - GUTTER - 2 * MARGIN, 1);
  [view.left, view.top] = [-MARGIN * view.scale, 0];
  draw();
}

function draw() {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "12px system-ui, sans-serif";
  pen.textBaseline = "middle";
  view.top = Math.max(0, Math.min(view.top, RULER + tracks.length * ROW - height));
  const shown = tracks.slice(Math.floor(view.top / ROW), Math.ceil((view.top + height) / ROW));
  shown.forEach((track) => drawTrack(track, width));
  drawArrows(width);
  pen.fillStyle = "#f6f8fa";
  pen.fillRect(0, 0, GUTTER, height);
  pen.fillStyle = "#24292f";
  shown.forEach((track) => pen.fillText(track.name, 14, y(track), GUTTER - 22));
  drawRuler(width);
}

/** @param {Track} track @param {number} width */
function drawTrack(track, width) {
  // Runs go on top, so that one too short for a pixel still shows.
  for (const kind of ["wait", "run"]) {
    let painted = 0;
    for (const { event, from, to } of track.slices) {
      const [left, right] = [Math.max(x(from), GUTTER), Math.min(x(to), width)];
      if (event.cat !== kind || right < left || right < painted) continue;
      painted = Math.max(right, left + 1);
      pen.fillStyle = kind === "run" ? "#2da44e" : "#e4e8ec";
      pen.fillRect(left, y(track) - 9, painted - left, 18);
      if (kind === "wait" && right - left > 70) {
        pen.fillStyle = "#57606a";
        const label = `${event.name} ${String(event.args.place).split("/").at(-1)}`;
        pen.fillText(pen.measureText(label).width < right - left - 8 ? label : event.name, left + 4, y(track), right - left - 8);
      }
    }
  }
  let painted = 0;
  for (const { event, from } of track.marks) {
    const isRare = event.name === "trap" || event.name === "steal";
    if (x(from) < GUTTER || x(from) > width || (x(from) < painted && !isRare)) continue;
    painted = x(from) + 4;
    pen.fillStyle = MARK_COLOURS[event.name] ?? "#24292f";
    pen.fillRect(x(from) - 1, y(track) - 13, isRare ? 3 : 2, isRare ? 26 : 7);
  }
}

/** Draws none while there are too many to tell apart. @param {number} width */
function drawArrows(width) {
  const shown = arrows.filter(({ from, to }) => x(to) >= GUTTER && x(from) <= width);
  pen.strokeStyle = pen.fillStyle = "#0969da99";
  for (const { from, to, sender, receiver } of shown.length > MOST_ARROWS ? [] : shown) {
    const angle = Math.atan2(y(receiver) - y(sender), x(to) - x(from));
    pen.stroke(new Path2D(`M${x(from)} ${y(sender)}L${x(to)} ${y(receiver)}`));
    const barb = (/** @type {number} */ turn) => `L${x(to) - 8 * Math.cos(angle + turn)} ${y(receiver) - 8 * Math.sin(angle + turn)}`;
    pen.fill(new Path2D(`M${x(to)} ${y(receiver)}${barb(0.4)}${barb(-0.4)}`));
  }
}

/** @param {number} width */
function drawRuler(width) {
  pen.fillStyle = "#f6f8fa";
  pen.fillRect(0, 0, width, RULER);
  pen.fillStyle = "#57606a";
  const power = 10 ** Math.max(0, Math.floor(Math.log10(view.scale * 110)));
  const step = power * ([1, 2, 5].find((times) => times * power >= view.scale * 110) ?? 10);
  for (let at = Math.max(0, Math.ceil(view.left / step)) * step; x(at) < width; at += step) {
    if (even.checked && at >= times.length) break;
    pen.fillRect(x(at), RULER - 7, 1, 7);
    pen.fillText(even.checked ? timeText(times[at]) : timeText(at, step), x(at) + 4, RULER / 2);
  }
}

/** @param {PointerEvent} pointer */
function describe({ offsetX, offsetY, clientX, clientY }) {
  const track = offsetX > GUTTER && offsetY > RULER ? tracks[Math.floor((offsetY - RULER + view.top) / ROW)] : undefined;
  const at = positionAt(offsetX);
  const shape = track?.marks.find(({ from }) => Math.abs(x(from) - offsetX) < 3) ?? track?.slices.find(({ from, to }) => from <= at && at <= to);
  const tip = byId("tip");
  tip.hidden = !shape;
  if (!shape) return;
  const { name, ts, dur, args } = shape.event;
  const when = `at ${timeText(nanos(ts))}${dur ? `, for ${timeText(nanos(dur))}` : ""}`;
  tip.textContent = [name, when, ...Object.entries(args).map(([key, value]) => `${key}: ${value}`)].join("\n");
  tip.style.left = `${Math.min(clientX + 12, innerWidth - tip.offsetWidth - 4)}px`;
  tip.style.top = `${Math.min(clientY + 12, innerHeight - tip.offsetHeight - 4)}px`;
}

canvas.onpointermove = (/** @type {PointerEvent} */ pointer) => {
  if (!pointer.buttons) return describe(pointer);
  view.left -= pointer.movementX * view.scale;
  view.top -= pointer.movementY;
  draw();
};
canvas.onwheel = (/** @type {WheelEvent} */ wheel) => {
  wheel.preventDefault();
  if (wheel.offsetX < GUTTER) {
    view.top += wheel.deltaY;
  } else {
    const anchor = positionAt(wheel.offsetX);
    view.scale = Math.max(0.005, view.scale * 1.002 ** wheel.deltaY);
    view.left = anchor - (wheel.offsetX - GUTTER - wheel.deltaX) * view.scale;
  }
  draw();
};
canvas.onpointerleave = () => (byId("tip").hidden = true);
canvas.ondblclick = showAll;
window.onresize = draw;
even.onchange = load;
chooser.onchange = () => {
  // Simulated steps take no time, so by time alone they would all fall on a few lines.
  even.checked = chosenEvents().some((event) => event.args?.["virtual ns"] !== undefined);
  load();
};
for (const event of trace.traceEvents.filter((event) => event.ph === "M" && event.name === "process_name")) {
  chooser.add(new Option(String(event.args.name), String(event.pid)));
}
byId("cut").hidden = !trace.cutShort;
chooser.dispatchEvent(new Event("change"));
