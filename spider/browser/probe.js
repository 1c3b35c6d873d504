// Runs in each page before the page's own scripts do. `visit.py` calls the steps at the end.
(() => {
  const { setTimeout, clearTimeout, setInterval, requestAnimationFrame } = window;
  const LONGEST_PAGE = 16e6, MOST_CONTROLS = 2000, MOST_LINKS = 20000;

  // The page must stay where it is. Where it would have gone is reported as a link.

  const attempts = new Set(), everAttempted = new Set();
  const ofMenus = new Set();
  let newAttempts = [], isChoosing = false;
  function attempt(url) {
    if (!everAttempted.has(url)) newAttempts.push(url);
    everAttempted.add(url);
    (isChoosing ? ofMenus : attempts).add(url);
  }
  // A form that is nothing but a drop-down is a menu.
  function submit(form) {
    const fields = [...form.querySelectorAll("select, textarea, input:not([type=hidden], [type=submit])")];
    if (fields.length !== 1 || !fields[0].matches("select") || /post/i.test(form.getAttribute("method"))) return;
    const url = new URL(form.getAttribute("action") ?? "", document.baseURI);
    url.search = new URLSearchParams(new FormData(form));
    attempt(url.href);
  }
  addEventListener("submit", event => (event.preventDefault(), submit(event.target)), true);
  HTMLFormElement.prototype.submit = function () { submit(this); };
  window.open = url => (url && attempt(new URL(url, document.baseURI).href), null);
  window.print = window.close = () => {};
  if (window !== top) return;
  navigation.addEventListener("navigate", event => {
    if (event.destination.sameDocument) return;
    attempt(event.destination.url);
    event.preventDefault();
  });

  // Timers. A page is busy while it has short ones, unless they only set each other for ever.

  const timers = new Set();
  let generation = 0, longestWait = 2500;
  const inGeneration = (own, callback) => function (...values) {
    generation = own;
    try { return callback.apply(this, values); } finally { generation = 0; }
  };
  window.setTimeout = (callback, delay, ...values) => {
    if (typeof callback !== "function") return setTimeout(callback, delay);
    const run = inGeneration(generation + 1, callback);
    const id = setTimeout(() => (timers.delete(id), run.apply(window, values)), delay);
    if (generation < 3 && !(delay > longestWait)) timers.add(id);
    return id;
  };
  window.clearTimeout = id => (timers.delete(id), clearTimeout(id));
  window.setInterval = (callback, ...rest) =>
    setInterval(typeof callback === "function" ? inGeneration(3, callback) : callback, ...rest);
  const nextFrame = () => new Promise(done => (requestAnimationFrame(done), setTimeout(done, 100)));
  const beginStep = () => (timers.clear(), longestWait = 600);

  // Finding things, in shadow roots too

  const listening = new WeakSet(), { addEventListener: listen } = EventTarget.prototype;
  let watchesScrolling = false, panes;
  const { observe } = IntersectionObserver.prototype;
  IntersectionObserver.prototype.observe = function (target) {
    watchesScrolling = true;
    return observe.call(this, target);
  };
  EventTarget.prototype.addEventListener = function (type, ...rest) {
    if (this instanceof Element && /^(click|(mouse|pointer)(down|over|enter))$/.test(type)) listening.add(this);
    watchesScrolling ||= type === "scroll" || type === "wheel";
    return listen.call(this ?? window, type, ...rest);
  };
  function* elements(root = document) {
    for (const element of root.querySelectorAll("*")) {
      yield element;
      if (element.shadowRoot) yield* elements(element.shadowRoot);
    }
  }
  const isRoute = url => /^#!?\/|^#!./.test(url.hash) && url.origin === location.origin;
  const isLink = element => element.matches("a[href]:not([href^='#'], [href^='javascript:'])")
    || (element.matches("a[href]") && isRoute(element));
  const anchors = () => [...elements()].filter(element => element instanceof HTMLAnchorElement && isLink(element));

  // docsify names a heading as ?id=, because the route has taken the fragment.
  function marked(href) {
    const url = new URL(href, document.baseURI);
    if (!isRoute(url)) return href;
    const [route, heading] = url.hash.slice(1).split(/\?id=|#/);
    const page = url.href.slice(0, -url.hash.length);
    return page + (/^!?\/$/.test(route) ? "" : "ROUTE_MARK" + route) + (heading ? "#" + heading : "");
  }

  // A copy of the page that needs no scripts

  const inert = document.implementation.createHTMLDocument();
  const DROPPED = "script, noscript, base, meta[charset], meta[http-equiv], link[rel~=modulepreload], "
    + "link[rel~=preload], link[rel~=prefetch], link[rel~=preconnect], link[rel~=manifest]";
  const rulesOf = sheet => [...sheet.cssRules].map(rule => rule.cssText).join("\n").replaceAll("</", "<\\/");

  function shallowCopy(element) {
    const copy = inert.importNode(element, false);
    for (const { name } of [...copy.attributes]) if (name.startsWith("on")) copy.removeAttribute(name);
    // The page may have changed its address since these were loaded, so they are given whole.
    if (element.matches("img[src], iframe[src], source[src]")) copy.setAttribute("src", element.src);
    if (element.matches("link[href]") && element.href) copy.setAttribute("href", element.href);
    if (element instanceof HTMLAnchorElement && isLink(element)) copy.setAttribute("href", marked(element.href));
    return copy;
  }

  function copyChildren(from, to) {
    for (const node of from.childNodes) {
      if (node.nodeType === Node.TEXT_NODE) to.append(node.data);
      if (node.nodeType !== Node.ELEMENT_NODE || node.matches(DROPPED)) continue;
      const copy = to.appendChild(shallowCopy(node));
      if (node.shadowRoot) {
        const template = copy.appendChild(inert.createElement("template"));
        template.setAttribute("shadowrootmode", "open");
        copyChildren(node.shadowRoot, template.content);
      }
      // Libraries for styles add their rules to the sheet, and leave its element empty.
      if (node instanceof HTMLStyleElement && node.sheet && !node.textContent.trim()) copy.append(rulesOf(node.sheet));
      else copyChildren(node, copy);
    }
    for (const sheet of from.adoptedStyleSheets ?? []) {
      (to.querySelector("head") ?? to).appendChild(inert.createElement("style")).append(rulesOf(sheet));
    }
  }

  // Links and pictures that come and go

  const noted = new Set(), unreported = [];
  let isSearching = false;
  function note(tag) {
    if (noted.has(tag) || noted.size >= MOST_LINKS) return;
    noted.add(tag);
    if (!isSearching) unreported.push(tag); // a hit's link carries the words that we made up
  }
  function noteLinks() {
    for (const element of elements()) {
      if (element.matches("a[href], img, source, video")) note(shallowCopy(element).outerHTML);
    }
    for (const url of attempts) {
      const option = inert.createElement("option"); // held to the stricter rule for buttons
      option.value = marked(url);
      note(option.outerHTML);
    }
    attempts.clear();
  }

  // Controls

  const CONTROLS = "button, summary, select, a:not([href]), a[href='#'], a[href^='javascript:'], [onclick], "
    + "input[type=checkbox], input[type=radio], input[type=button], [aria-expanded], [aria-haspopup], "
    + "[role=button], [role=tab], [role=menuitem], [role=switch], [role=treeitem]";
  const controls = [], listed = new WeakSet();
  const looksClickable = element => getComputedStyle(element).cursor === "pointer"
    && !(element.parentElement && getComputedStyle(element.parentElement).cursor === "pointer");

  function isControl(element) {
    const link = element.closest("a[href]");
    const submits = element.form && element.type === "submit";
    if (submits || element.disabled || (link && isLink(link)) || element.matches("html, body, a[name], a[id]:empty")) return false;
    return element.matches(CONTROLS) || listening.has(element) || (!link && looksClickable(element));
  }

  function describe(element) {
    const shape = `${element.localName} ${element.getAttribute("class") ?? ""}`.replace(/\d+/g, "");
    const text = (element.textContent.trim() || element.value || "").slice(0, 80);
    const names = ["aria-label", "title", "id", "class"].map(name => element.getAttribute(name) ?? "");
    const outer = element.parentElement?.closest(CONTROLS)?.textContent.slice(0, 80) ?? ""; // it gets the click too
    return [controls.push(element) - 1, shape, [text || names[0] || names[1], ...names, outer]];
  }

  function use(element) {
    const options = { bubbles: true, cancelable: true, composed: true, view: window };
    element.scrollIntoView({ block: "center", behavior: "instant" });
    for (const step of ["over", "enter", "move", "down", "up"]) {
      element.dispatchEvent(new PointerEvent("pointer" + step, { ...options, pointerType: "mouse" }));
      element.dispatchEvent(new MouseEvent("mouse" + step, options));
    }
    element.dispatchEvent(new MouseEvent("click", options));
  }

  // If an option would lead elsewhere, it is a menu, and all are chosen in turn.
  function chooseNext(select) {
    const before = everAttempted.size;
    for (let turn = 0; turn < Math.min(select.length, MOST_CONTROLS); turn++) {
      select.selectedIndex = (select.selectedIndex + 1) % select.length;
      for (const type of ["input", "change"]) select.dispatchEvent(new Event(type, { bubbles: true }));
      if (everAttempted.size === before) return;
    }
  }

  // Search boxes

  const searched = new WeakSet();
  let box, start, beforeSearch;
  const isSearchBox = input => input instanceof HTMLInputElement && /^(search|text)$/.test(input.type)
    && !input.disabled && input.checkVisibility()
    && /search|filter|query|find|combobox|\bq\b/i.test(input.cloneNode().outerHTML + input.form?.role);

  function type(text) {
    Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value").set.call(box, text);
    const options = { bubbles: true, composed: true, key: text.at(-1) ?? "Backspace" };
    box.dispatchEvent(new KeyboardEvent("keydown", options));
    box.dispatchEvent(new InputEvent("input", { ...options, inputType: "insertText", data: text }));
    box.dispatchEvent(new KeyboardEvent("keyup", options));
  }

  const place = () => location.pathname + (isRoute(location) ? location.hash.split("?")[0] : "");
  const withoutFragment = url => url.split("#")[0];
  let placeBefore, entryBefore, walkable;

  const steps = {
    async isBusy() {
      await nextFrame();
      await new Promise(done => requestIdleCallback(done, { timeout: 100 }));
      return timers.size > 0;
    },

    // By one screen, in whatever scrolls, or by all if no script looks on. False once at the end.
    async scroll() {
      beginStep();
      const steps = watchesScrolling || window.onscroll || document.onscroll ? 40 : 1;
      panes ??= [...new Set([document.scrollingElement, ...elements()])]
        .filter(pane => pane && pane.clientHeight >= 100 && pane.scrollHeight > pane.clientHeight);
      let hasMoved = false;
      for (const pane of panes) {
        const before = pane.scrollTop;
        pane.scrollBy({ top: Math.max(pane.clientHeight, pane.scrollHeight / steps), behavior: "instant" });
        hasMoved ||= pane.scrollTop > before;
      }
      if (hasMoved) await nextFrame().then(nextFrame); else panes = undefined;
      return hasMoved;
    },

    snapshot() {
      const copy = inert.createElement("template").content;
      copyChildren(document, copy);
      const page = (document.compatMode === "BackCompat" ? "" : "<!doctype html>") + (copy.firstElementChild?.outerHTML ?? "");
      const text = document.body?.innerText.slice(0, 20000) ?? "";
      for (const element of anchors()) noted.add(shallowCopy(element).outerHTML);
      start = navigation.currentEntry;
      return [location.href, page.slice(0, LONGEST_PAGE), text, !!document.querySelector("script[type=module]")];
    },

    // A drop-down leads where a link might. Only with a login could it set something instead.
    takeLinks(mayBeLoggedIn) {
      for (const url of ofMenus) {
        if (mayBeLoggedIn) attempts.add(url);
        else note(Object.assign(inert.createElement("a"), { href: marked(url) }).outerHTML);
      }
      noteLinks();
      const robots = document.querySelector("meta[name=robots i]")?.outerHTML ?? "";
      return [location.href, unreported.length ? robots + unreported.splice(0).join("") : ""];
    },

    newControls() {
      noteLinks();
      const found = [...elements()].filter(element => !listed.has(element) && listed.add(element) && isControl(element));
      return found.slice(0, Math.max(MOST_CONTROLS - controls.length, 0)).map(describe);
    },

    // As in data-url="/tabs/specs". A handler's code does not count, since it may do anything.
    urlsNamedBy: number => [...controls[number].attributes]
      .filter(({ name, value }) => !name.startsWith("on") && /^[^\s]*[/.?][^\s]*$/.test(value))
      .filter(({ value }) => URL.canParse(value, document.baseURI))
      .map(({ value }) => new URL(value, document.baseURI).href),

    press(number) {
      const element = controls[number];
      if (!element.isConnected) return false;
      beginStep();
      newAttempts = [];
      [placeBefore, entryBefore] = [place(), navigation.currentEntry];
      isChoosing = element instanceof HTMLSelectElement;
      if (isChoosing) chooseNext(element); else use(element);
      isChoosing = false;
      return true;
    },

    newAttempts: () => newAttempts,
    takeNewAttempts: () => newAttempts.splice(0),

    // If a control has led to another page of the application.
    goBack() {
      if (place() === placeBefore) return false;
      attempts.add(location.href);
      noteLinks();
      if (navigation.currentEntry.index > entryBefore.index && entryBefore.index >= 0) history.back();
      return true;
    },

    focusSearchBox() {
      box = [...elements()].find(element => !searched.has(element) && isSearchBox(element));
      if (!box) return "";
      searched.add(box);
      beforeSearch = new Set(elements());
      noteLinks();
      beginStep();
      use(box);
      box.focus();
      return `search ${box.id} ${box.name} ${box.placeholder}`;
    },

    typeIntoSearchBox(word) {
      if (!box.isConnected) return false;
      beginStep();
      type(word);
      return true;
    },

    leaveSearchBox() {
      isSearching = true;
      noteLinks();
      for (const element of elements()) if (!beforeSearch.has(element)) listed.add(element);
      isSearching = false;
      type("");
    },

    // A link with a handler of its own may be a button in disguise, so its label goes along.
    links() {
      const isHere = link => link.origin === location.origin && !isRoute(link) && !link.download && !link.target;
      const labelOf = link => link.hasAttribute("onclick") || listening.has(link) ? link.textContent.slice(0, 80) : "";
      const links = anchors().filter(link => isHere(link) && withoutFragment(link.href) !== withoutFragment(location.href));
      walkable = new Map(links.reverse().map(link => [withoutFragment(link.href), link]));
      return [...walkable].reverse().map(([url, link]) => [url, labelOf(link)]);
    },

    hasHandler: url => walkable.get(url).hasAttribute("onclick"),

    follow(url) {
      beginStep();
      use(walkable.get(url));
    },

    hasArrived: url => withoutFragment(location.href).replace(/\/$/, "") === url.replace(/\/$/, ""),

    stepBack() {
      beginStep();
      if (navigation.currentEntry.index > start.index) history.back();
    },

    goHome() {
      const steps = navigation.currentEntry.index - Math.max(start.index, 0);
      if (steps > 0) history.go(-steps);
      return steps > 0;
    },
  };
  Object.defineProperty(window, "__spider", { value: Object.freeze(steps) });
})();
