// Roles and names, after "ARIA in HTML" and "Accessible Name and Description Computation".

const words = text => text.split(" ");
const ROLE_OF_TAG = {
  article: "article", aside: "complementary", blockquote: "blockquote", button: "button", caption: "caption",
  code: "code", datalist: "listbox", dd: "definition", del: "deletion", details: "group", dfn: "term",
  dialog: "dialog", dt: "term", em: "emphasis", fieldset: "group", figure: "figure", h1: "heading", h2: "heading",
  h3: "heading", h4: "heading", h5: "heading", h6: "heading", hr: "separator", html: "document", ins: "insertion",
  li: "listitem", main: "main", mark: "mark", math: "math", menu: "list", meter: "meter", nav: "navigation",
  ol: "list", optgroup: "group", option: "option", output: "status", p: "paragraph", progress: "progressbar",
  search: "search", strong: "strong", sub: "subscript", sup: "superscript", svg: "img", table: "table",
  tbody: "rowgroup", textarea: "textbox", tfoot: "rowgroup", thead: "rowgroup", time: "time", tr: "row", ul: "list",
};
const ROLE_OF_INPUT = {
  button: "button", checkbox: "checkbox", file: "button", hidden: "", image: "button", number: "spinbutton",
  radio: "radio", range: "slider", reset: "button", search: "searchbox", submit: "button",
};
const NAMED_BY_CONTENT = words("button cell checkbox columnheader gridcell heading link menuitem menuitemcheckbox "
  + "menuitemradio option radio row rowheader switch tab tooltip treeitem");
const NEVER_NAMED = words("caption code definition deletion emphasis generic insertion mark none paragraph "
  + "presentation strong subscript superscript term time");

const attribute = (element, name) => fold(element.getAttribute(name));
const hasOwnName = element => is(element, "[aria-label], [aria-labelledby]");
const isAriaHidden = element => !!closest(element, it => it.getAttribute("aria-hidden") === "true");

const implicitRole = element => {
  const inSection = () => closest(parent(element), it => /^(article|complementary|main|navigation|region)$/.test(roleOf(it)) || it.localName === "section");
  switch (element.localName) {
    case "a": case "area": return element.hasAttribute("href") ? "link" : "";
    case "header": return inSection() ? "" : "banner";
    case "footer": return inSection() ? "" : "contentinfo";
    case "form": return hasOwnName(element) ? "form" : "";
    case "section": return hasOwnName(element) ? "region" : "";
    case "img": return element.getAttribute("alt") === "" && !attribute(element, "title") && !hasOwnName(element) ? "presentation" : "img";
    case "input": return element.list && /^(text|search|email|tel|url)$/.test(element.type) ? "combobox" : ROLE_OF_INPUT[element.type] ?? "textbox";
    case "select": return element.multiple || element.size > 1 ? "listbox" : "combobox";
    case "td": return /^(tree)?grid$/.test(enclosing(element, "table")?.getAttribute("role")) ? "gridcell" : "cell";
    case "th": {
      const besideData = [dom.previousElementSibling(element), dom.nextElementSibling(element)].some(it => it?.localName === "td" && dom.textContent(it).trim());
      return /^row/.test(element.scope) || (!element.scope && besideData) ? "rowheader" : "columnheader";
    }
    default: return Object.hasOwn(ROLE_OF_TAG, element.localName) ? ROLE_OF_TAG[element.localName] : "";
  }
};

const roleOf = cached(element => {
  const given = element.getAttribute("role")?.toLowerCase().split(/\s+/).find(role => SETTINGS.roles.includes(role));
  const isVoid = role => role === "none" || role === "presentation";
  if (given && !(isVoid(given) && (element.tabIndex >= 0 || hasOwnName(element)))) return given;
  // The rows and items of a table or list that is only for layout are only for layout too.
  const owner = /^(li|tbody|thead|tfoot|tr|td|th)$/.test(element.localName) && dom.parentElement(element);
  return owner && /^(ul|ol|table|tbody|thead|tfoot|tr)$/.test(owner.localName) && isVoid(roleOf(owner)) ? "none" : implicitRole(element);
});

const labelledBy = element => attribute(element, "aria-labelledby").split(" ")
  .map(id => id && element.getRootNode().getElementById(id)).filter(Boolean);

const labelElements = element => element.labels?.item && element.localName !== "form" ? [...element.labels] : [];

const CAPTION_OF = { fieldset: "legend", figure: "figcaption", table: "caption", svg: "title" };

// `path` holds the elements whose names are being worked out, outermost first.
const spoken = (element, path, { referenced = false, hiddenToo = false } = {}) => {
  const inner = path.length > 0, role = roleOf(element), options = { referenced, hiddenToo };
  if (path.includes(element) || /^(script|style|noscript|template)$/.test(element.localName)) return "";
  const isShown = copies.has(element) || element.localName === "option" || isRendered(element);
  if (inner && !hiddenToo && (!isShown || element.getAttribute("aria-hidden") === "true")) return "";
  const of = (others, more) => others.map(other =>
    spoken(other, [...path, element].filter(it => it !== other), { ...options, hiddenToo: hiddenToo || sight(other) === HIDDEN, ...more })).join(" ");
  const content = () => [generated(element, "::before"), ...childNodes(element).map(node => {
    if (!isElement(node)) return dom.nodeType(node) === 3 && (hiddenToo || !node.data.trim() || textSight(element, node) > HIDDEN) ? node.data : "";
    const text = spoken(node, [...path, element], options);
    return node.localName === "br" || !/^(inline|contents|none)$/.test(style(node).display) ? ` ${text} ` : text;
  }), generated(element, "::after")].join("");
  const sources = [
    () => referenced ? "" : labelledBy(element).map(other => other === element ? spoken(element, path, { referenced: true })
      : of([other], { referenced: true })).join(" "),
    () => inner && /^(textbox|combobox|listbox|spinbutton|slider|searchbox)$/.test(role) && isField(element) && !isPassword(element)
      ? fieldText(element) || element.value : "",
    () => element.getAttribute("aria-label"),
    () => isButton(element) ? element.value || { submit: "Submit", reset: "Reset" }[element.type] : "",
    () => of(labelElements(element).filter(label => !path.includes(label))),
    () => is(element, "img, area, input[type=image]") ? element.getAttribute("alt") : "",
    () => ownChildren(element).find(child => child.localName === CAPTION_OF[element.localName])?.textContent,
    () => !isField(element) && !isFrame(element) && (inner || referenced || NAMED_BY_CONTENT.includes(role) || element.localName === "summary") ? content() : "",
    () => element.getAttribute("title"),
    () => isField(element) ? element.getAttribute("placeholder") ?? (element.type === "file" ? "Choose File" : "") : "",
  ];
  // An icon's glyph folds to nothing, so the next source gets its turn.
  for (const source of sources) {
    const text = source();
    if (fold(text)) return text;
  }
  return inner && /^\s+$/.test(dom.textContent(element)) ? " " : "";
};

const nameOf = cached(element => NEVER_NAMED.includes(roleOf(element)) ? "" : fold(spoken(element, [])));

// The label of a group of fields, as "Visibility" is for its radio buttons. It is tied to none.
const captionOf = element => {
  const isCaption = it => /^(label|legend)$/.test(it?.localName) && !it.control && !it.contains(element);
  const group = closest(parent(element), it => it.localName === "form" || isCaption(children(it)[0]));
  return group && group.localName !== "form" ? children(group)[0] : null;
};

// A person takes such a label for the field's own, if that has none and stands alone with it.
const looseLabels = element => {
  const caption = isField(element) && !isButton(element) && sight(element) === SEEN && !labelElements(element).length && captionOf(element);
  return caption && !elementsIn(parent(caption)).some(it => it !== element && isField(it) && !isButton(it) && sight(it) === SEEN) ? [caption] : [];
};

// The headers of a table's columns, if one row has them all.
const headersOf = cached(table => {
  const cells = table.localName === "table" && table.rows.length ? [...table.rows[0].cells] : [];
  return cells.some(it => roleOf(it) === "columnheader") ? cells : elementsIn(table).filter(it => roleOf(it) === "columnheader");
});
const isCell = element => /(cell|rowheader)$/.test(roleOf(element));
const headerOf = cell => {
  const table = isCell(cell) && closest(cell, it => /^(table|grid|treegrid)$/.test(roleOf(it)));
  const headers = table ? headersOf(table) : [], index = cell.getAttribute("aria-colindex");
  const row = table ? children(parent(cell)).filter(it => /(cell|header)$/.test(roleOf(it))) : [];
  const isEven = row.length === headers.length && row.every((it, at) => it.colSpan === headers[at].colSpan);
  // Those above the last one name a group of columns.
  const header = (index && headers.findLast(it => it.getAttribute("aria-colindex") === index)) || (isEven && headers[row.indexOf(cell)]);
  return header && header !== cell && roleOf(header) === "columnheader" ? header : null;
};
const columnOf = cell => headerOf(cell) ? textOf(headerOf(cell)) : "";
// A header that sorts may show an arrow or a rank beside its name.
const columnNames = cell => [headerOf(cell)].filter(Boolean)
  .flatMap(header => [header, ...elementsIn(header).filter(isControl)]).map(it => textOf(it));

// A label is matched as it is read out and as it is seen, since either may be what its user knows.
const labelsOf = element => [
  attribute(element, "aria-label"),
  ...[...labelledBy(element), ...labelElements(element), ...looseLabels(element)].flatMap(label =>
    [fold(spoken(label, [element], { hiddenToo: sight(label) === HIDDEN })), textOf(label)]),
].filter(Boolean);

// A field stays one when a "show password" button turns it into plain text.
const passwordFields = new WeakSet();
const isPassword = element => {
  const field = control(element);
  if (!isField(field)) return false;
  if (is(field, '[type=password i], [autocomplete*=password i], [autocomplete~=one-time-code i]')
    || (style(field).webkitTextSecurity ?? "none") !== "none") passwordFields.add(field);
  return passwordFields.has(field);
};

const isEnabled = element => !is(control(element), ":disabled") && !closest(element, it => it.getAttribute("aria-disabled") === "true");

// True or false; undefined for what cannot be ticked.
const isChecked = element => {
  if (is(control(element), "input:is([type=checkbox], [type=radio])")) return control(element).checked;
  return { true: true, false: false }[element.getAttribute("aria-checked") ?? element.getAttribute("aria-pressed")];
};

const isControl = element => is(element, "a, button, label, summary, input, option, [onclick], [tabindex]:not([tabindex='-1'])")
  || /^(button|link|menuitem|option|tab)/.test(roleOf(element));
const invitesClicks = element => !!closest(element, isControl) || style(element).cursor === "pointer";
