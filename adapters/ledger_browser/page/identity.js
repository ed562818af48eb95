// What could identify an element, and which elements are its like.

const above = node => dom.parentElement(node) ?? node.getRootNode().host;
// Classes that come and go with what is under test.
const STATE = /active|selected|checked|open|focus|hover|show|hid|disab|enab|complet|done|valid|error|success|fail|warn|danger|positive|negative|^(is|has|ng)-|^(odd|even|first|last)$/;
const kindsOf = element => [...element.classList].filter(name => !STATE.test(name) && !/\d/.test(name));
const ITEM_ROLES = /^(listitem|row|article|option|tab|treeitem|menuitem\w*|term|definition)$/;
const LIST_ROLES = /^(list|listbox|table|grid|treegrid|rowgroup|tree|menu|menubar|tablist|feed)$/;
const isHeaderRow = element => element.localName === "tr" ? !ownChildren(element).some(it => it.localName === "td")
  : roleOf(element) === "row" && ownChildren(element).some(it => roleOf(it) === "columnheader") && !element.querySelector("[role$=cell]");

// The siblings that are the same kind of thing as `element`, itself included, and what they share.
// Of its classes the commonest counts, since one that only some items have would filter the list.
const likeOf = cached(element => {
  const tag = CSS.escape(element.localName);
  const same = ownChildren(dom.parentNode(element)).filter(it => it.localName === element.localName);
  if (tag !== "tr" && roleOf(element) === "row" && !isHeaderRow(element) && same.some(isHeaderRow))
    return { items: same.filter(it => roleOf(it) === "row" && !isHeaderRow(it)), css: "[role=row]:has([role$=cell])" };
  if (/^(tr|li|option|dt|dd)$/.test(tag)) {
    const items = same.filter(it => isHeaderRow(it) === isHeaderRow(element));
    return { items, css: items.length < same.length && !isHeaderRow(element) ? "tr:has(> td)" : tag };
  }
  const role = element.getAttribute("role");
  const choices = ITEM_ROLES.test(role) ? [`[role=${role}]`] : kindsOf(element).map(name => `.${CSS.escape(name)}`);
  const groups = choices.map(css => ({ items: same.filter(it => is(it, css)), css: tag + css }));
  return groups.sort((a, b) => b.items.length - a.items.length)[0] ?? { items: same, css: tag };
});

// Whether it is one of several rows, cards or the like. Boxes that only lay a page out differ inside.
const isItem = cached(element => {
  if (/^(td|th|html|body)$/.test(element.localName) || /(cell|header)$/.test(roleOf(element)) || !dom.parentNode(element)) return false;
  if (ITEM_ROLES.test(roleOf(element))) return true;
  const shape = it => `${kindsOf(it)[0] ?? ""} ${dom.firstElementChild(it)?.localName} ${dom.firstElementChild(it) ? kindsOf(dom.firstElementChild(it))[0] : ""}`;
  const isLike = it => it?.localName === element.localName && sight(it) === SEEN && shape(it) === shape(element);
  if (!isBlock(element) && !kindsOf(element).length) return false;
  // Its like is near, though a separator or a heading may come between.
  return [dom.previousElementSibling, dom.nextElementSibling].some(beside => [beside(element), beside(beside(element))].some(isLike));
});

// An item of `element`, if it is a list.
const itemOf = element => {
  if (LIST_ROLES.test(roleOf(element)) || element.localName === "select")
    return elementsIn(element).find(it => ITEM_ROLES.test(roleOf(it)) && !isHeaderRow(it) && sight(it) > HIDDEN);
  const shown = roleOf(element) || isItem(element) ? [] : children(element).filter(it => sight(it) === SEEN), items = shown.filter(isItem);
  return 2 * items.length > shown.length ? items[0] : undefined;
};

const placeOf = node => {
  const same = ownChildren(dom.parentNode(node)).filter(other => other.localName === node.localName);
  return CSS.escape(node.localName) + (same.length > 1 ? `:nth-of-type(${same.indexOf(node) + 1})` : "");
};

// Selectors for `element` under `item`, which may find the same part of each other item.
const partSelectors = (element, item) => {
  const chain = [];
  for (let node = element; node !== item; node = above(node)) chain.unshift(node);
  const named = node => [
    ...node.hasAttribute(SETTINGS.testId) ? [`[${SETTINGS.testId}="${CSS.escape(node.getAttribute(SETTINGS.testId))}"]`] : [],
    ...kindsOf(node).map(name => `${CSS.escape(node.localName)}.${CSS.escape(name)}`),
  ];
  const tag = CSS.escape(element.localName), byPlace = chain.map(node => /^t[dh]$/.test(node.localName) ? `:nth-child(${node.cellIndex + 1})` : placeOf(node));
  const inner = chain.slice(0, -1).reverse().flatMap(named).flatMap(css => [...named(element), tag].map(own => `${css} ${own}`));
  return [...named(element), ...inner, tag, `> ${chain.map(node => CSS.escape(node.localName)).join(" > ")}`, `> ${byPlace.join(" > ")}`];
};

// What a list read of an element is about: a list's items, an item's like, or one part of each item.
// Gives the element that holds them, and selectors under it with what each finds.
const listOf = ({ id }) => withId(id).map(element => {
  const first = itemOf(element), isList = LIST_ROLES.test(roleOf(element));
  if (isList && !first) {
    const role = { list: "listitem", listbox: "option", tablist: "tab", tree: "treeitem", menu: "menuitem", menubar: "menuitem", feed: "article" }[roleOf(element)];
    return { holder: id, role: role ?? "", choices: [{ css: role ? "*" : "* > tr:has(> td)", ids: [] }] };
  }
  if (!first && !above(element)) return { holder: id, role: "", choices: [] };
  const around = [];
  for (let node = element; node && !first; node = above(node)) if (isItem(node)) around.push(node);
  // Items may lie in items. The nearest that all have such a part are meant, but "ann / mill" is one name.
  const isPath = item => seenParts(parent(item)).some(it => typeof it === "string" && it.trim() === "/");
  around.sort((one, other) => isPath(one) - isPath(other));
  const lists = (around.length ? around : [first ?? element]).map(item => partsOf(item, first ?? element));
  return lists.find(list => list.choices.some(it => it.ids.length >= list.count)) ?? lists[0];
})[0] ?? null;

// The selectors that find `own`, and at most one such part of each other item like `item`.
const partsOf = (item, own) => {
  const holder = above(item), { items, css } = likeOf(item);
  const idsOf = css => find([{ css: `:scope > ${css}` }], holder, false, "count").listed.map(match => match.element);
  const parts = item === own ? [css] : partSelectors(own, item).map(part => `${css} ${part}`).filter(css => {
    const found = idsOf(css);
    return found.includes(own) && new Set(found.map(it => closest(it, around => items.includes(around)))).size === found.length;
  });
  const count = items.filter(it => sight(it) === SEEN).length;
  return { holder: idOf(holder), count, cell: columnOf(own) ? [roleOf(own), columnOf(own)] : null, role: item === own ? roleOf(own) : "", choices: parts.map(css => ({ css, ids: idsOf(css).map(idOf) })) };
};

// What each path finds in the document of the element `id`.
const findAll = ({ id, paths, get }) => withId(id).flatMap(({ ownerDocument }) => paths.map(path => {
  const { at, listed, picked } = find(path, ownerDocument, false, get);
  return at === path.length - 1 ? (get ? listed : picked).map(match => idOf(match.element)) : null;
}));

const NAMING_ATTRIBUTES = words("id name data-test data-cy data-qa data-name data-field data-label itemprop for title alt href action src");

// What could identify an element, and each element around it in its document, nearest first.
// An anchor may be told by what it holds, and any other element only by what lies around it.
const ancestry = ({ id, isAnchor }) => withId(id).map(element => {
  const isApart = node => node !== element && (isAnchor || !closest(node, it => it === element));
  // A time reads otherwise on each visit.
  const texts = nodes => nodes.filter(node => isApart(node) && sight(node) === SEEN && !enclosing(node, "button, select, textarea, time, [datetime]"))
    .slice(0, 8).map(node => textOf(node));
  const isTitle = node => roleOf(node) === "heading" || /^(legend|caption|summary|label|dt)$/.test(node.localName);
  const chain = [];
  // The root is needed only for what a script has put beside the <body>.
  for (let node = element; node && chain.at(-1)?.tag !== "body"; node = above(node)) {
    const repeated = isItem(node), inside = isAnchor || node !== element ? elementsIn(node) : [];
    const isTime = is(node, "time, [datetime]");
    const before = dom.previousElementSibling(node);
    const isCaption = before && (isTitle(before) || (is(before, "th, td, span, b, strong") && !dom.firstElementChild(before))) && sight(before) === SEEN;
    chain.push({
      id: idOf(node),
      tag: CSS.escape(node.localName),
      role: roleOf(node),
      name: isTime ? "" : nameOf(node),
      place: placeOf(node),
      testId: node.getAttribute(SETTINGS.testId) ?? "",
      classes: kindsOf(node),
      attributes: Object.fromEntries(NAMING_ATTRIBUTES.filter(name => node.getAttribute(name) && !(isTime && name === "title")).map(name => [name, node.getAttribute(name)])),
      label: (!isTime && labelsOf(node)[0]) || "",
      column: columnOf(node),
      placeholder: attribute(node, "placeholder"),
      text: node === element && !isAnchor && !isTime && !elementsIn(node).some(it => is(it, "time, [datetime]")) ? textOf(node) : "",
      // Beside a heading, <dt> or <th> is its value. Beside another cell may be just more data.
      caption: isCaption && (isTitle(before) || before.localName === "th" && roleOf(before) === "rowheader" && !dom.firstElementChild(before) || /[:：]$/.test(textOf(before)))
        ? [CSS.escape(before.localName), fold(dom.textContent(before))] : null,
      repeated,
      control: invitesClicks(node),
      exposed: !isAriaHidden(node),
      landmarks: repeated ? texts(inside.filter(it => hasOwnText(it) && !children(it).some(child => textOf(child)))) : texts(inside.filter(isTitle).slice(0, 1)),
    });
  }
  return chain;
})[0] ?? null;
