// Keeps the served report up to date. Only the nodes that differ are touched, so the reader keeps
// their place, their open lists and their selection.
const keyOf = node => node.nodeType === Node.ELEMENT_NODE
  ? `${node.localName} ${node.id || node.dataset.key || ""}` : node.nodeName;

function isSelected(node) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.containsNode(node, true);
}

// False if something had to stay as it was, because it is selected.
function bringUpToDate(old, fresh) {
  if (old.isEqualNode(fresh)) return true;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (!isSelected(old)) old.data = fresh.data;
    return old.data === fresh.data;
  }
  for (const { name } of [...old.attributes]) if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (name !== "open") old.setAttribute(name, value);

  const unmatched = new Map();
  for (const child of old.childNodes) {
    if (!unmatched.has(keyOf(child))) unmatched.set(keyOf(child), []);
    unmatched.get(keyOf(child)).push(child);
  }
  const children = [...fresh.childNodes].map(child => [unmatched.get(keyOf(child))?.shift(), child]);
  let isWhole = true;
  for (const child of [...unmatched.values()].flat()) {
    if (isSelected(child)) isWhole = false; else child.remove();
  }
  // A node that is there already stays where it is, even if a new report would sort it elsewhere.
  let previous = null;
  for (const [match, child] of children) {
    if (match) isWhole = bringUpToDate(match, child) && isWhole;
    else old.insertBefore(child, previous ? previous.nextSibling : old.firstChild);
    previous = match ?? child;
  }
  return isWhole;
}

// The browser holds still what is at the top of the window. What is selected matters more.
function keepingPlace(change) {
  const selection = getSelection(), range = selection.isCollapsed ? null : selection.getRangeAt(0);
  const before = range?.getBoundingClientRect().top, result = change();
  if (before >= 0 && before < innerHeight) scrollBy(0, range.getBoundingClientRect().top - before);
  return result;
}

(async () => {
  const report = document.querySelector("main");
  const text = async path => (await fetch(path, { cache: "no-store" })).text();
  for (let shown = report.dataset.state, pause = 1000; ; ) {
    await new Promise(done => setTimeout(done, pause));
    const began = performance.now();
    try {
      if (document.hidden || await text("/_spider/state") === shown) continue;
      const fresh = new DOMParser().parseFromString(await text("/_spider/report"), "text/html").querySelector("main");
      if (fresh && keepingPlace(() => bringUpToDate(report, fresh))) shown = report.dataset.state;
    } catch {
      // The server has stopped, and may start again.
    }
    // The report of a large mirror takes long to make, and the crawl needs that time more.
    pause = Math.max(1000, 4 * (performance.now() - began));
  }
})();
