// The bar of a served page. It lies in a closed shadow root outside <body>, and comes only once the
// page has loaded, so the page's scripts and styles do not meet it. This file is ASCII alone, since
// it goes into pages of any encoding.
facts => {
  const { fetch, setTimeout } = window, CLOSED = "spider-bar-closed";
  const occasion = JSON.stringify([facts.run, !!facts.key]);
  const own = path => location.origin + "/_spider/" + path;
  const STYLE = `
    :host { all: initial; position: fixed; left: 8px; bottom: 8px; z-index: 2147483647; max-width: calc(100vw - 16px) }
    @media print { :host { display: none } }
    .bar { color-scheme: light dark; font: 13px/1.4 system-ui, sans-serif; color: light-dark(#1e2327, #e6e9e8);
      background: light-dark(#fff, #1e2428); border: 1px solid light-dark(#b9c0c4, #4a555d); border-radius: 8px;
      box-shadow: 0 1px 6px #0004; padding: 2px 4px 2px 10px; direction: ltr }
    .row { display: flex; flex-wrap: wrap; align-items: center; gap: 0 10px }
    .top { display: flex; align-items: flex-start; gap: 6px }
    .top > .row { flex: 1 }
    .row > * { padding: 4px 0 }
    a, button { color: light-dark(#1f7a6d, #5cc2b2); font: inherit }
    button { background: none; border: 0; padding: 4px 0; cursor: pointer; text-decoration: underline }
    .close { padding: 4px 8px; color: inherit; text-decoration: none }
    .bad { color: light-dark(#b8402f, #f08a78); font-weight: 600 }
    .faint { color: light-dark(#626c75, #98a3ab) }
    ul { margin: 0; padding: 0 6px 4px 0; list-style: none; max-width: 34rem; max-height: 40vh; overflow: auto }
    ul:empty { display: none }
    li { padding: 4px 0; border-top: 1px solid light-dark(#e1e3e0, #323a40); overflow-wrap: anywhere }`;

  function make(tag, properties, ...children) {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children.filter(Boolean));
    return element;
  }

  // The address is read at the click, since an application may have changed it.
  function stepTo(run, label) {
    const link = make("a", { href: own("at") }, label);
    const aim = () => link.search = new URLSearchParams({ run: run ?? "", to: location.pathname + location.search + location.hash });
    for (const type of ["pointerdown", "focus", "click"]) link.addEventListener(type, aim);
    return link;
  }

  function aboutVersion() {
    const which = facts.versions > 1 ? `Version ${facts.version} of ${facts.versions}, from` : "Saved";
    const deleted = { now: "The site has deleted this page", since: "The site has since deleted this page" };
    return [
      facts.run && make("b", {}, `As after run ${facts.run}`),
      facts.version && make("span", { className: "faint" }, `${which} ${facts.date}`),
      facts.older && stepTo(facts.older, "Older"),
      facts.newer && stepTo(facts.newer, "Newer"),
      facts.run && !facts.newer && stepTo(null, "To the newest run"),
      facts.deleted && make("span", { className: "bad" }, deleted[facts.deleted]),
    ];
  }

  function aboutRecording(host, list) {
    const toggle = make("button", { ariaExpanded: "false" }, "Recording");
    const ask = (path, options) => fetch(own(`${path}&key=${facts.key}`), { cache: "no-store", ...options });
    let news = { saved: [], refused: [] }, shown = "";
    const allow = refusal => async event => {
      if (!event.isTrusted) return;
      event.target.replaceWith("Asking the site...");
      await ask(`allow?number=${refusal.number}`, { method: "POST", body: "" });
      if (refusal.is_page) location.assign(refusal.address); else location.reload();
    };
    function draw() {
      const refused = news.refused.length ? `, ${news.refused.length} refused` : "";
      toggle.textContent = news.ended ? "Recording has ended" : `Recording: ${news.total ?? 0} saved${refused}`;
      toggle.className = refused ? "bad" : "";
      list.replaceChildren(...toggle.ariaExpanded === "false" ? [] : [
        ...news.refused.map(each => make("li", {}, make("span", { className: "bad" }, "Refused "), each.url,
          make("div", { className: "faint" }, each.why),
          each.number && make("button", { onclick: allow(each) }, "It only reads: fetch it now, and in updates"))),
        ...news.saved.map(url => make("li", {}, make("span", { className: "faint" }, "Saved "), url)),
      ]);
    }
    toggle.onclick = () => (toggle.ariaExpanded = String(toggle.ariaExpanded === "false"), draw());
    (async function poll() {
      const text = document.hidden ? shown : await ask("recording?").then(answer => answer.ok ? answer.text() : "", () => "");
      if (text !== shown) news = text ? JSON.parse(text) : { ...news, ended: true }, shown = text, draw();
      if (!host.hidden && !news.ended) setTimeout(poll, 1000);
    })();
    return toggle;
  }

  function show() {
    const host = make("spider-bar", {}), list = make("ul", {}), root = host.attachShadow({ mode: "closed" });
    const close = make("button", { className: "close", ariaLabel: "Close this bar", title: "Close this bar" }, "\u00d7");
    close.onclick = () => (sessionStorage.setItem(CLOSED, occasion), host.hidden = true, host.remove());
    const row = make("div", { className: "row" }, make("a", { href: own("search") }, "Search"),
      make("a", { href: own("report") }, "Report"), ...aboutVersion(), facts.key && aboutRecording(host, list));
    root.append(make("style", {}, STYLE), make("div", { className: "bar", role: "region", ariaLabel: "spider" },
      list, make("div", { className: "top" }, row, close)));
    // A router would take a click on our links for its own.
    for (const type of ["click", "keydown"]) host.addEventListener(type, event => event.stopPropagation());
    document.documentElement.append(host);
  }

  // It stays closed in this tab, until that shows another run or records.
  try {
    if (sessionStorage.getItem(CLOSED) !== occasion) addEventListener("load", () => setTimeout(show), { once: true });
  } catch {
    // A browser that bars storage goes without the bar, which could not stay closed.
  }
}
