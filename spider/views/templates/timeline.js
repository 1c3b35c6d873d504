const { lanes, pending, notes } = JSON.parse(document.getElementById("data").textContent);
const KINDS = {  // in the order of drawing
  epoll_wait: ["#c9ced3", "loop asleep in epoll_wait"],
  IDLE: ["#cfe3e0", "idle, kept alive"],
  RECEIVING: ["#2f9c8c", "waiting and receiving"],
  HTTP2: ["#8fbfb8", "open for HTTP/2"],
  STREAM: ["#2f9c8c", "a stream of HTTP/2"],
  CONNECTING: ["#e9a23b", "connecting"],
  HANDSHAKING: ["#b07ad6", "TLS handshake"],
  SENDING: ["#17564e", "sending"],
  job: ["#4a7fd6", "worker's job"],
  lock: ["#e0492f", "waiting for a lock"],
  "hand-off": ["#6b3fb0", "hand-off to the pool"],
};
const LEFT = 74, AXIS = 22, CHART = 52, ROW = lanes.length > 40 ? 13 : 24;
const canvas = document.querySelector("canvas"), pen = canvas.getContext("2d");
const order = Object.keys(KINDS), used = new Set();
let first = Infinity, last = 0;
for (const lane of lanes) {
  lane.spans.sort((a, b) => order.indexOf(a[2]) - order.indexOf(b[2]));
  for (const [start, length, kind] of lane.spans) {
    first = Math.min(first, start);
    last = Math.max(last, start + length);
    used.add(kind);
  }
}
if (!lanes.length) [first, last] = [0, 1];
const mostPending = pending.reduce((most, [, count]) => Math.max(most, count), 1);
let from = first, to = last;

const plotWidth = () => canvas.clientWidth - LEFT;
const xOf = time => LEFT + (time - from) / (to - from) * plotWidth();
const timeAt = x => from + (x - LEFT) / plotWidth() * (to - from);
const spell = ms => ms >= 1000 ? `${+(ms / 1000).toFixed(5)} s` : `${+ms.toFixed(3)} ms`;

function draw() {
  const width = canvas.clientWidth, height = AXIS + CHART + lanes.length * ROW;
  const scale = Math.min(devicePixelRatio, 16000 / height);
  canvas.style.height = `${height}px`;
  [canvas.width, canvas.height] = [width * scale, height * scale];
  pen.scale(scale, scale);
  const colour = name => getComputedStyle(canvas).getPropertyValue(name);
  pen.font = "12px system-ui, sans-serif";
  pen.textBaseline = "middle";
  pen.fillStyle = colour("--ink");
  pen.fillText("pending", 0, AXIS + CHART / 2 - 9);
  lanes.forEach((lane, n) => pen.fillText(lane.name, 0, AXIS + CHART + (n + 0.5) * ROW));
  pen.fillStyle = colour("--faint");
  pen.fillText(`0 to ${mostPending}`, 0, AXIS + CHART / 2 + 6);
  pen.rect(LEFT, 0, width, height);
  pen.clip();

  const rough = (to - from) / plotWidth() * 75, power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].find(factor => factor * power >= rough) * power;
  for (let tick = Math.ceil((from - first) / step); first + tick * step <= to; tick++) {
    const x = xOf(first + tick * step), label = spell(tick * step);
    pen.fillStyle = colour("--line");
    pen.fillRect(x, 0, 1, height);
    pen.fillStyle = colour("--faint");
    if (x + 4 + pen.measureText(label).width < width) pen.fillText(label, x + 4, 8);
  }

  const floor = AXIS + CHART - 8;
  let level = floor;
  pen.beginPath();
  pen.moveTo(LEFT, floor);
  for (const [time, count] of pending) {
    const x = Math.min(Math.max(xOf(time), LEFT), width);
    pen.lineTo(x, level);
    pen.lineTo(x, level = floor - count / mostPending * (CHART - 10));
  }
  pen.lineTo(width, level);
  pen.lineTo(width, floor);
  pen.fillStyle = "#e9a23b88";
  pen.fill();

  lanes.forEach((lane, n) => {
    const top = AXIS + CHART + n * ROW + 2;
    for (const [start, length, kind, note] of lane.spans) {
      if (start > to || start + length < from) continue;
      const x = Math.max(xOf(start), LEFT), wide = Math.min(xOf(start + length), width) - x;
      const inset = kind === "lock" ? ROW / 2 : 0;
      pen.fillStyle = KINDS[kind][0];
      pen.fillRect(x, top + inset, Math.max(wide - 0.5, 1), ROW - 4 - inset);
      if (wide > 30 && (kind === "RECEIVING" || kind === "job")) {
        const label = notes[note].split("/").filter(Boolean).pop() ?? "";
        pen.fillStyle = "#fff";
        if (pen.measureText(label).width < wide - 8) pen.fillText(label, x + 5, top + ROW / 2 - 1);
      }
    }
  });
}

function show(start, length) {
  length = Math.min(Math.max(length, 0.05), last - first);
  from = Math.min(Math.max(start, first), last - length);
  to = from + length;
  draw();
}
const zoom = (factor, around = (from + to) / 2) => show(around - (around - from) * factor, (to - from) * factor);

function describe({ offsetX, offsetY }) {
  const lane = lanes[Math.floor((offsetY - AXIS - CHART) / ROW)];
  const time = timeAt(offsetX), slack = 2 * (to - from) / plotWidth();
  const span = lane?.spans.findLast(([start, length]) => start - slack <= time && time <= start + length + slack);
  document.getElementById("details").textContent = span
    ? `${lane.name}: ${KINDS[span[2]][1]}${span[1] ? ` for ${spell(span[1])}` : ""}. ${notes[span[3]]}`
    : `At ${spell(time - first)}: ${pending.findLast(([when]) => when <= time)?.[1] ?? 0} pending`;
}

canvas.onpointerdown = describe;
canvas.onpointermove = event =>
  event.buttons ? show(from - event.movementX / plotWidth() * (to - from), to - from) : describe(event);
canvas.onwheel = event => {
  if (!event.ctrlKey) return;
  event.preventDefault();
  zoom(event.deltaY > 0 ? 1.25 : 0.8, timeAt(event.offsetX));
};
document.getElementById("in").onclick = () => zoom(0.5);
document.getElementById("out").onclick = () => zoom(2);
document.getElementById("all").onclick = () => show(first, Infinity);
for (const kind of order.filter(kind => used.has(kind))) {
  const entry = document.createElement("span"), swatch = document.createElement("i");
  swatch.style.background = KINDS[kind][0];
  entry.append(swatch, KINDS[kind][1]);
  document.getElementById("legend").append(entry);
}
addEventListener("resize", draw);
draw();
