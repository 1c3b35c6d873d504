// A bar is one span of time in one lane. A story is all the bars of one URL, in order of time.
// URLs come from a site, so they reach the page only as text nodes or as paint on the canvas.

const KINDS = {
  epoll_wait: {
    name: "loop asleep in epoll_wait",
    meaning: "The loop waits until a socket is ready, a timer is due or another thread wakes it.",
  },
  CONNECTING: {
    name: "connecting",
    meaning: "The kernel is opening a new connection to the server.",
  },
  HANDSHAKING: {
    name: "TLS handshake",
    meaning: "For https, spider checks the server's certificate, and both agree on keys for encryption.",
  },
  SENDING: {
    name: "sending",
    meaning: "The loop writes the request to the socket. A request is small, so this bar is thin.",
  },
  RECEIVING: {
    name: "waiting and receiving",
    meaning: "The request has left. The loop reads a piece of the response whenever epoll reports one.",
  },
  IDLE: {
    name: "idle, kept alive",
    meaning: "The connection stays open, so that the next request to this server need not connect.",
  },
  HTTP2: {
    name: "open for HTTP/2",
    meaning: "The connection speaks HTTP/2. Its requests are in the rows below it.",
  },
  STREAM: {
    name: "a stream of HTTP/2",
    meaning: "One request and its response, on a connection that it shares with others.",
  },
  "hand-off": {
    name: "hand-off to the pool",
    meaning: "The loop puts a task in a queue, where it waits for a free thread. This takes only an instant. "
      + "It may come a little after the response, because the loop hands off together those that arrive together.",
  },
  job: {
    name: "worker's task",
    meaning: "A worker handles a response: it finds the links, saves the file and records the result. "
      + "Other tasks are a checkpoint, which saves the crawl's progress, a look-up on a dns thread, "
      + "and waking a loop that had held back for the workers.",
  },
  lock: {
    name: "waiting for a lock",
    meaning: "A lock lets one thread at a time use shared data. This thread waits for another to let go. "
      + "The bar fills the lower half of its lane.",
  },
};
const GAPS = {
  loop: "awake, and doing its own work",
  worker: "asleep, with no task",
  dns: "asleep, with no name to look up",
  socket: "no connection has this number",
  stream: "no stream is in this row",
};

const byId = id => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const canvas = document.querySelector("canvas");
const onPhone = matchMedia("(max-width: 50rem)");
const pen = canvas.getContext("2d");

// The bars and the stories

const lanes = data.lanes.map(readLane);
const bars = lanes.flatMap(lane => lane.bars).sort((a, b) => a.start - b.start);
const stories = gatherStories();
const remarks = gatherRemarks();
const first = data.waits.reduce((earliest, [, start]) => Math.min(earliest, start), bars[0]?.start ?? 0);
const last = bars.reduce((latest, bar) => Math.max(latest, bar.end), first + 0.05);
const mostPending = data.pending.reduce((most, [, count]) => Math.max(most, count), 1);

function readLane({ name, spans }, row) {
  const lane = { name, row, type: /^socket \d+\./.test(name) ? "stream" : name.split(" ")[0], bars: [] };
  let connections = 0, job = null;
  for (const [start, length, kind, note] of spans) {
    const bar = { lane, index: lane.bars.length, start, length, end: start + length, kind, note: data.notes[note] };
    if (/^https?:\/\//.test(bar.note)) bar.url = bar.note;
    if (kind === "CONNECTING") bar.connection = ++connections;
    if (kind === "job") {
      job = bar;
      job.locked = 0;
    }
    // The trace names no URL for a wait, so it belongs to the job during which it began.
    if (kind === "lock" && job && start < job.end) {
      bar.url = job.url;
      job.locked += length;
    }
    lane.bars.push(bar);
  }
  // Short bars are painted last, so that a long neighbour cannot hide them.
  lane.longestFirst = [...lane.bars].sort((a, b) => b.length - a.length);
  return lane;
}

function gatherStories() {
  const stories = new Map();
  for (const bar of bars) {
    if (!bar.url || bar.kind === "lock") continue;
    if (!stories.has(bar.url)) stories.set(bar.url, []);
    stories.get(bar.url).push(bar);
  }
  return stories;
}

// The steps of a URL that have no bar: its waits in the frontier, and its answers.
function gatherRemarks() {
  const remarks = new Map();
  const add = (note, remark) => {
    const url = data.notes[note];
    if (!remarks.has(url)) remarks.set(url, []);
    remarks.get(url).push(remark);
  };
  for (const [note, start, length, shares, refusal] of data.waits) {
    add(note, { kind: "pending", start, length, end: start + length, shares, refusal });
  }
  for (const [note, start, answer] of data.answers) add(note, { kind: "answer", start, answer });
  return remarks;
}

const remarksOn = (url, kind) => (remarks.get(url) ?? []).filter(remark => remark.kind === kind);
const endOf = story => story.reduce((latest, bar) => Math.max(latest, bar.end), 0);
const pendingAt = time => data.pending.findLast(([when]) => when <= time)?.[1] ?? 0;

// What is shown

let from = first, to = last;  // The times at the two edges of the view.
let kept = null;  // The URL that was clicked, found or reached by the keys.
let lit = null;  // The URL under the pointer, or else `kept`.
let cursor = null;  // The bar from which the arrow keys go on.
let width = 0;

// Geometry. Painting and pointing share `boxOf`, so the bar that is seen is the bar that is named.

const LEFT = 88, AXIS = 22, CHART = 52, ROW = lanes.length > 40 ? 14 : 24;
const REACH = 4;  // A pointer in a gap still picks a bar that is this many pixels away.
const xOf = time => LEFT + (time - from) / (to - from) * (width - LEFT - 1);
const timeAt = x => from + (x - LEFT) / (width - LEFT - 1) * (to - from);
const topOf = lane => AXIS + CHART + lane.row * ROW;
const middleOf = lane => topOf(lane) + ROW / 2;
const isInView = bar => bar.start <= to && bar.end >= from;

function boxOf(bar) {
  const left = Math.floor(Math.max(xOf(bar.start), LEFT));
  const right = Math.floor(Math.min(xOf(bar.end), width));
  const inset = bar.kind === "lock" ? ROW / 2 : 2;
  return { left, top: topOf(bar.lane) + inset, wide: Math.max(right - left, 1), high: ROW - 2 - inset };
}

function barAt(lane, x, y) {
  const pixel = Math.floor(x);
  let best = null, least = REACH;
  for (const bar of paintingOrder(lane)) {
    if (bar.kind === "lock" && y < middleOf(lane)) continue;
    const { left, wide } = boxOf(bar);
    const distance = Math.max(left - pixel, pixel - (left + wide - 1), 0);
    // Of two bars on one pixel, the later one was painted over the other.
    if (distance <= least) [best, least] = [bar, distance];
  }
  return best;
}

function paintingOrder(lane) {
  const visible = lane.longestFirst.filter(isInView);
  // Several hand-offs often share a pixel, and the lit one must be on top.
  const raised = visible.filter(bar => bar.url === lit && boxOf(bar).wide === 1);
  return visible.concat(raised);
}

// Painting

function draw() {
  width = canvas.clientWidth;
  const height = AXIS + CHART + lanes.length * ROW;
  const scale = Math.min(devicePixelRatio, 16000 / height);  // Browsers limit a canvas's size.
  canvas.style.height = `${height}px`;
  canvas.width = width * scale;
  canvas.height = height * scale;
  pen.scale(scale, scale);
  pen.font = "12px system-ui, sans-serif";
  pen.textBaseline = "middle";
  const colours = readColours();
  drawNames(colours);
  pen.rect(LEFT, 0, width, height);
  pen.clip();
  drawAxis(colours, height);
  drawPending(colours);
  for (const lane of lanes) {
    for (const bar of paintingOrder(lane)) drawBar(bar, colours);
  }
  if (lit) drawPath(stories.get(lit), colours);
  placeCursor();
}

// The colours are read for each painting, because they change with the colour scheme.
function readColours() {
  const style = getComputedStyle(canvas);
  const colours = { faded: {} };
  for (const name of ["ink", "faint", "line", "card", "pending", ...Object.keys(KINDS)]) {
    pen.fillStyle = style.getPropertyValue(`--${name}`);
    colours[name] = pen.fillStyle;  // The pen gives any opaque colour back as #rrggbb.
  }
  for (const kind in KINDS) colours.faded[kind] = fade(colours[kind], colours.card);
  return colours;
}

// A faded colour is opaque, because see-through bars would add up where they overlap.
function fade(colour, background) {
  const channel = (hex, at) => parseInt(hex.slice(at, at + 2), 16);
  const mixed = [1, 3, 5].map(at => Math.round(0.27 * channel(colour, at) + 0.73 * channel(background, at)));
  return `rgb(${mixed})`;
}

function drawNames(colours) {
  const litLanes = new Set(stories.get(lit)?.map(bar => bar.lane));
  for (const lane of lanes) {
    pen.fillStyle = lit && !litLanes.has(lane) ? colours.faint : colours.ink;
    pen.fillText(lane.name, 0, middleOf(lane));
  }
  pen.fillStyle = colours.ink;
  pen.fillText("pending", 0, AXIS + CHART / 2 - 9);
  pen.fillStyle = colours.faint;
  pen.fillText(`0 to ${mostPending}`, 0, AXIS + CHART / 2 + 6);
}

function drawAxis(colours, height) {
  const rough = (to - from) / Math.max(width - LEFT, 1) * 80;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].find(factor => factor * power >= rough) * power;
  for (let tick = Math.ceil((from - first) / step); first + tick * step <= to; tick++) {
    const x = xOf(first + tick * step), label = spell(tick * step, 3);
    pen.fillStyle = colours.line;
    pen.fillRect(x, 0, 1, height);
    pen.fillStyle = colours.faint;
    if (x + 4 + pen.measureText(label).width < width) pen.fillText(label, x + 4, 8);
  }
}

function drawPending(colours) {
  const floor = AXIS + CHART - 8;
  let level = floor;
  pen.beginPath();
  pen.moveTo(LEFT, floor);
  for (const [time, count] of data.pending) {
    const x = Math.min(Math.max(xOf(time), LEFT), width);
    pen.lineTo(x, level);
    level = floor - count / mostPending * (CHART - 10);
    pen.lineTo(x, level);
  }
  pen.lineTo(width, level);
  pen.lineTo(width, floor);
  pen.fillStyle = colours.pending;
  pen.fill();
}

function drawBar(bar, colours) {
  const { left, top, wide, high } = boxOf(bar);
  const isFaded = lit && bar.url !== lit;
  pen.fillStyle = isFaded ? colours.faded[bar.kind] : colours[bar.kind];
  pen.fillRect(left, top, wide > 3 ? wide - 0.5 : wide, high);  // A seam parts it from the next.
  if (wide > 30 && ["RECEIVING", "STREAM", "job"].includes(bar.kind)) {
    const label = bar.note.split("/").filter(Boolean).pop() ?? "";
    pen.fillStyle = isFaded ? colours.faint : colours.card;
    if (pen.measureText(label).width < wide - 8) pen.fillText(label, left + 5, middleOf(bar.lane) + 1);
  }
}

// A bar one pixel wide is easy to miss, so each lit bar gets a rule above it and below it.
function drawPath(story, colours) {
  pen.fillStyle = pen.strokeStyle = colours.ink;
  for (const bar of story.filter(isInView)) {
    const { left, wide } = boxOf(bar);
    pen.fillRect(left - 3, topOf(bar.lane), wide + 6, 2);
    pen.fillRect(left - 3, topOf(bar.lane) + ROW - 2, wide + 6, 2);
  }
  for (const { start, end } of remarksOn(lit, "pending")) {
    pen.fillRect(xOf(start), AXIS + CHART - 7, Math.max(xOf(end) - xOf(start), 1), 4);
  }
  pen.setLineDash([3, 3]);
  pen.beginPath();
  story.forEach((bar, n) => {
    const next = story[n + 1];
    if (!next || next.lane === bar.lane) return;
    const edge = next.lane.row > bar.lane.row ? ROW / 2 : -ROW / 2;
    pen.moveTo(xOf(bar.end), middleOf(bar.lane) + edge);
    pen.lineTo(xOf(next.start), middleOf(next.lane) - edge);
  });
  pen.stroke();
}

function placeCursor() {
  byId("cursor").hidden = !cursor || !isInView(cursor);
  if (byId("cursor").hidden) return;
  const { left, top, wide, high } = boxOf(cursor);
  Object.assign(byId("cursor").style, { left: `${left}px`, top: `${top}px`, width: `${wide}px`, height: `${high}px` });
}

// Words

function spell(ms, decimals = ms < 1 ? 3 : 2) {
  return ms >= 1000 ? `${+(ms / 1000).toFixed(decimals + 3)} s` : `${+ms.toFixed(decimals)} ms`;
}

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function swatch(kind) {
  const made = element("span");
  made.className = "swatch";
  made.style.background = `var(--${kind})`;
  return made;
}

function say(text) {
  // A screen reader would repeat a text that is set again.
  if (byId("details").textContent !== text) byId("details").textContent = text;
}

const moment = time => `At ${spell(time - first)}, with ${pendingAt(time)} pending`;

function describe(bar) {
  const length = bar.kind === "hand-off" ? "" : ` for ${spell(bar.length)}`;
  let note = bar.note;
  if (bar.kind === "epoll_wait") note = `It returned ${note || "nothing: a timer was due"}.`;
  if (bar.kind === "lock") note = `The lock guards the ${note}.`;
  return `${moment(bar.start)}, ${bar.lane.name}: ${KINDS[bar.kind].name}${length}. ${note}`;
}

function describeWait({ length, shares, refusal }) {
  const notable = shares.filter(([, share]) => share > length / 100);
  const parts = notable.map(([why, share]) => `${spell(share)} for ${why}`);
  const why = notable.length > 1 ? `: ${parts.join(", ")}` : notable.map(([only]) => `, for ${only}`).join("");
  return `it waits ${spell(length)} in the frontier${why}.${refusal && ` Then it is left out: ${refusal}.`}`;
}

function describeStep(bar, next) {
  if (bar.kind === "pending") return describeWait(bar);
  if (bar.kind === "answer") return `${bar.answer.startsWith("HTTP ") ? "the server answers" : "the fetch fails"}: ${bar.answer}.`;
  const { name, bars: neighbours } = bar.lane;
  const length = spell(bar.length);
  switch (bar.kind) {
    case "CONNECTING": {
      const reuse = bar.connection > 1 ? ` The kernel has reused the number: this is connection ${bar.connection} to have it.` : "";
      return `${name} spends ${length} connecting.${reuse}`;
    }
    case "HANDSHAKING":
      return `${name} spends ${length} on the TLS handshake.`;
    case "SENDING": {
      const reuse = neighbours[bar.index - 1]?.kind === "IDLE" ? ", on a connection that was kept alive" : "";
      return `${name} sends the request in ${length}${reuse}.`;
    }
    case "RECEIVING": {
      const isTunnel = neighbours[bar.index + 1]?.kind === "HANDSHAKING";
      return `${name} spends ${length} waiting for ${isTunnel ? "the proxy to open a tunnel" : "the response and reading it"}.`;
    }
    case "STREAM":
      return `an HTTP/2 stream on ${name.split(".")[0]} (lane ${name.split(" ")[1]}) spends ${length} on the request and its response.`;
    case "hand-off": {
      const wait = next?.kind === "job" ? `, where it waits ${spell(next.start - bar.start)}` : "";
      return `the loop hands it off to the workers' queue${wait}.`;
    }
    default: {
      const locked = bar.locked ? `, of which ${spell(bar.locked)} is spent waiting for locks` : "";
      return `${name} handles it in ${length}${locked}.`;
    }
  }
}

function summarize(story) {
  const count = kind => story.filter(bar => bar.kind === kind).length;
  const began = Math.min(story[0].start, ...remarksOn(lit, "pending").map(wait => wait.start));
  const sentences = [`It took ${spell(endOf(story) - began)} from its first step to its last.`];
  if (count("hand-off") > 1) {
    sentences.push(`It was handed off ${count("hand-off")} times, as happens when a URL is tried again.`);
  }
  if (!story.some(bar => bar.lane.name.startsWith("socket"))) {
    sentences.push("No socket carried it: it was refused, as by robots.txt, or it failed before it could connect.");
  }
  if (!count("job")) {
    sentences.push("No worker's task bears this URL: the trace ends first, or a redirect gave this address to another URL.");
  }
  return sentences.join(" ");
}

function tellStory() {
  if (!lit) {
    const hint = stories.size
      ? "Point at a bar, find a URL, or go to the timeline with Tab and use the arrow keys."
      : "This trace holds no URL.";
    byId("story").replaceChildren(element("h2", "What happened to this URL?"), element("p", hint));
    return;
  }
  const story = stories.get(lit);
  const steps = element("ol");
  for (const step of [...remarks.get(lit) ?? [], ...story].sort((a, b) => a.start - b.start)) {
    const told = describeStep(step, story[story.indexOf(step) + 1]);
    steps.append(element("li", swatch(step.kind), `At ${spell(step.start - first)}, ${told}`));
  }
  byId("story").replaceChildren(element("h2", lit), element("p", summarize(story)), steps);
}

function explainColours() {
  const used = new Set(bars.map(bar => bar.kind));
  for (const [kind, { name, meaning }] of Object.entries(KINDS)) {
    if (used.has(kind)) byId("legend").append(element("span", swatch(kind), name));
    byId("colours").append(element("dt", swatch(kind), name), element("dd", meaning));
  }
}

// Choosing a URL, and moving the view

function light(url) {
  if (url === lit) return;
  lit = url;
  tellStory();
  draw();
}

function keep(bar) {
  cursor = bar ?? cursor;
  kept = bar?.url ?? null;
  light(kept);
  placeCursor();
}

// Once a URL is lit it stays so, wherever the cursor goes.
function goTo(bar) {
  if (!bar) return;
  if (!isInView(bar)) show(bar.start - (to - from) / 4, to - from);
  cursor = bar;
  kept = lit ?? bar.url ?? null;
  light(kept);
  placeCursor();
  byId("cursor").scrollIntoView({ block: "nearest" });
  if (onPhone.matches) byId("stage").scrollIntoView();
  say(describe(bar));
}

function takeUrlAtCursor() {
  if (cursor?.url) keep(cursor);
  zoomToUrl();
}

function show(start, length) {
  length = Math.min(Math.max(length, 0.05), last - first);
  from = Math.min(Math.max(start, first), last - length);
  to = from + length;
  draw();
}

function zoom(factor, around) {
  const isOnCursor = cursor && cursor.start >= from && cursor.start <= to;
  around ??= isOnCursor ? cursor.start : (from + to) / 2;
  show(around - (around - from) * factor, (to - from) * factor);
}

function zoomToUrl() {
  if (!lit) return say("Choose a URL first.");
  const story = stories.get(lit);
  const length = endOf(story) - story[0].start;
  show(story[0].start - length * 0.05, length * 1.1);
}

const pan = share => show(from + share * (to - from), to - from);
const showAll = () => show(first, Infinity);

// Searching

function decoded(url) {
  try {
    return decodeURIComponent(url);
  } catch {
    return url;  // Its escapes are not UTF-8.
  }
}

// With a step of 0 this goes to the best match, and with 1 or -1 to the next or the previous.
function search(step) {
  const typed = byId("search").value.trim();
  const fold = text => decoded(text).toLowerCase();
  const wanted = fold(typed);
  const matches = [...stories.keys()].filter(url => url.includes(typed) || fold(url).includes(wanted));
  if (!typed && !step) return letGo();
  if (!matches.length) {
    keep(null);
    return say(`No URL in this trace contains “${typed}”.`);
  }
  let index = matches.indexOf(kept);
  if (!step) {
    index = matches.indexOf(typed);
    if (index < 0) index = Math.max(matches.findIndex(url => fold(url).endsWith(wanted)), 0);
  } else if (index < 0) {
    index = step > 0 ? 0 : matches.length - 1;
  } else {
    index = (index + step + matches.length) % matches.length;
  }
  const story = stories.get(matches[index]);
  keep(story[0]);
  goTo(story[0]);
  if (!story.every(isInView)) zoomToUrl();
  say(`URL ${index + 1} of ${matches.length}.${matches.length > 1 ? " Enter goes to the next." : ""}`);
}

function letGo() {
  keep(null);
  say("No URL is lit.");
}

byId("search").oninput = () => search(0);
byId("search").onkeydown = event => {
  if (event.key === "Enter") search(event.shiftKey ? -1 : 1);
  if (event.key === "Escape") {
    byId("search").value = "";
    letGo();
  }
};
byId("previous").onclick = () => search(-1);
byId("next").onclick = () => search(1);
byId("fit").onclick = zoomToUrl;
byId("in").onclick = () => zoom(0.5);
byId("out").onclick = () => zoom(2);
byId("all").onclick = showAll;

// The keyboard

function nearestIn(lane) {
  // On a lane that has it, the lit URL comes first, so that Up and Down can follow it.
  const own = lane?.bars.filter(bar => kept && bar.url === kept);
  const distance = bar => Math.max(bar.start - cursor.start, cursor.start - bar.end, 0);
  const choices = own?.length ? own : lane?.bars;
  return choices?.reduce((best, bar) => distance(bar) < distance(best) ? bar : best);
}

const MOVES = {
  ArrowLeft: () => cursor.lane.bars[cursor.index - 1],
  ArrowRight: () => cursor.lane.bars[cursor.index + 1],
  ArrowUp: () => nearestIn(lanes[cursor.lane.row - 1]),
  ArrowDown: () => nearestIn(lanes[cursor.lane.row + 1]),
  Home: () => cursor.lane.bars[0],
  End: () => cursor.lane.bars.at(-1),
};
const COMMANDS = {
  "+": () => zoom(0.5),
  "=": () => zoom(0.5),
  "-": () => zoom(2),
  "0": showAll,
  Enter: takeUrlAtCursor,
  Escape: letGo,
};

canvas.onkeydown = event => {
  if (event.ctrlKey || event.altKey || event.metaKey) return;  // Those belong to the browser.
  if (event.shiftKey && event.key === "ArrowLeft") pan(-0.25);
  else if (event.shiftKey && event.key === "ArrowRight") pan(0.25);
  else if (event.key in MOVES) goTo(cursor ? MOVES[event.key]() : lanes[0]?.bars[0]);
  else if (event.key in COMMANDS) COMMANDS[event.key]();
  else return;
  event.preventDefault();
};

// The pointer

let press = null;  // Where the button went down, and whether it has been dragged since.

function pointAt({ offsetX: x, offsetY: y }) {
  if (x < LEFT) {
    light(kept);
    return null;
  }
  const lane = lanes[Math.floor((y - AXIS - CHART) / ROW)];
  const bar = lane && barAt(lane, x, y);
  if (bar) say(describe(bar));
  else if (lane) say(`${moment(timeAt(x))}, ${lane.name}: ${GAPS[lane.type] ?? "nothing was recorded"}.`);
  else say(`${moment(timeAt(x))}: so many URLs have been found and are not yet finished.`);
  light(bar?.url ?? kept);
  return bar;
}

canvas.onpointerdown = event => {
  press = { x: event.clientX, from, isDrag: false };
  canvas.setPointerCapture(event.pointerId);
};
canvas.onpointermove = event => {
  if (!press) return void pointAt(event);
  const moved = event.clientX - press.x;
  press.isDrag ||= Math.abs(moved) > REACH;
  if (press.isDrag) show(press.from - moved / (width - LEFT) * (to - from), to - from);
};
canvas.onpointerup = event => {
  if (press && !press.isDrag) keep(pointAt(event));
  press = null;
};
canvas.onpointercancel = () => { press = null; };
canvas.onpointerleave = () => light(kept);
canvas.onwheel = event => {
  if (!event.ctrlKey) return;
  event.preventDefault();
  zoom(event.deltaY > 0 ? 1.25 : 0.8, timeAt(event.offsetX));
};

addEventListener("resize", draw);
// A canvas keeps its pixels when the style sheet's colours change.
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
explainColours();
tellStory();
draw();
// Setting the canvas's height may have brought a scroll bar, which makes it narrower.
if (canvas.clientWidth !== width) draw();
