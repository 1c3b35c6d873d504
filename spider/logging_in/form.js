// Finds the way in on a page, by its fields and not by its words. `form.py` uses what it returns.
loggingIn => {
  function* within(root) {
    for (const element of root.querySelectorAll("*")) {
      yield element;
      if (element.shadowRoot) yield* within(element.shadowRoot);
    }
  }
  // A field that is there to catch robots lies off the screen, or has no size.
  function isShown(element) {
    const box = element.getBoundingClientRect();
    return element.checkVisibility({ visibilityProperty: true }) && !element.closest("[aria-hidden=true]")
      && box.width > 1 && box.height > 1 && box.right + scrollX > 0 && box.bottom + scrollY > 0;
  }
  const all = [...within(document)];
  const fields = all.filter(each => each.matches("input, textarea") && !each.disabled && isShown(each));
  const markupOf = field => field.cloneNode().outerHTML + (field.form?.cloneNode().outerHTML ?? "");
  const isForName = field => /^(text|email|tel|number)$/.test(field.type) && !(field.readOnly && field.value)
    && !/(?<![a-z])search|captcha|one-time-code|^[qs] /i.test([field.name, field.id, field.role, field.autocomplete].join(" "));
  const beside = field => fields.filter(other => other.form === field.form);
  const follows = (one, other) => all.indexOf(one) > all.indexOf(other);
  const labelOf = each => (each.value || each.innerText || each.ariaLabel || each.title || "").trim().toLowerCase();

  // Enter would press a form's first button, and that may belong to a search box above the login.
  function buttonsAfter(field) {
    const near = all.slice(all.indexOf(field) + 1).filter(each => isShown(each) && (!field.form || field.form.contains(each) || each.form === field.form)
      && each.matches("button, input[type=submit], input[type=image], input[type=button], [role=button], a[onclick], a[href^='javascript:']"));
    const submits = each => field.form && each.form === field.form && /^(submit|image)$/.test(each.type);
    const sure = near.find(each => loggingIn.includes(labelOf(each))) ?? near.find(submits);
    return sure ? [sure] : near.filter(labelOf).slice(0, 2);
  }

  // A form for a new account asks for the password twice, says that it is new, or asks for more.
  const asked = password => beside(password).filter(isForName).length;
  const [password] = fields
    .filter(field => field.type === "password" && beside(field).filter(each => each.type === "password").length === 1)
    .filter(field => !/regist|sign.?up/i.test(field.form?.getAttribute("action") ?? ""))
    .sort((one, other) => /new-/.test(one.autocomplete) - /new-/.test(other.autocomplete) || asked(one) - asked(other));
  if (password) {
    const names = beside(password).filter(field => isForName(field) && follows(password, field));
    const name = names.find(field => /username|email/.test(field.autocomplete)) ?? names.at(-1);
    return { step: "password", name, password, buttons: buttonsAfter(password) };
  }

  // The first of two steps has one field. So has a form that subscribes to a newsletter.
  const lone = fields.filter(field => isForName(field) && field.form?.role !== "search"
    && beside(field).every(other => other === field || /^(submit|button|checkbox|image)$/.test(other.type))
    && !/newsletter|subscri|abonn|mailchimp/i.test(markupOf(field)));
  const sure = lone.find(field => /username/.test(field.autocomplete) || field.form?.querySelector("[type=password]"));
  const name = sure ?? (lone.length === 1 ? lone[0] : undefined);
  const ways = all.filter(each => each.matches("a[href], button, [role=button]") && !(each.form && each.type === "submit"));
  return {
    step: sure ? "name" : name ? "perhaps name" : "",
    name,
    buttons: name ? buttonsAfter(name) : [],
    ways,
    labels: ways.map(each => [each.href ?? "", (each.textContent.trim() || each.ariaLabel || each.title).slice(0, 40)]),
    words: document.body?.innerText.split(/\s+/).length ?? 0,
  };
}
