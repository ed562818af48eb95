// The page as a tree of roles and names for an agent.

const NAMELESS = words("none presentation generic document strong emphasis code mark time subscript superscript");

// A list with no role. One of links or buttons needs no ref of its own, since each of them has one.
const isPlainList = element => !!itemOf(element) && !roleOf(itemOf(element)).match(/^(link|button|combobox|menu)$/);

const states = (element, role) => {
  const aria = name => ({ true: true, mixed: "mixed" })[element.getAttribute(`aria-${name}`)];
  const placeholder = attribute(element, "placeholder");
  return {
    level: role === "heading" && levelOf(element),
    checked: element.localName === "input" ? element.checked : aria("checked"),
    pressed: aria("pressed"),
    selected: element.localName === "option" ? element.selected : aria("selected"),
    expanded: element.localName === "details" ? element.open : aria("expanded"),
    disabled: (isField(element) || isControl(element)) && !isEnabled(element),
    readonly: (isField(element) && element.readOnly === true) || aria("readonly"),
    invalid: aria("invalid"),
    required: element.required === true || aria("required"),
    placeholder: placeholder !== nameOf(element) && placeholder,
    overlay: element === overlayOf(document),
    items: !role && isPlainList(element) && likeOf(itemOf(element)).items.filter(it => sight(it) === SEEN).length,
    url: role === "link" && element.getAttribute("href"),
  };
};

// A box that holds just one other stands for that one, as a list with one card does for the card.
const innermost = element => {
  const shown = children(element).filter(it => sight(it) === SEEN);
  return shown.length === 1 && !roleOf(shown[0]) && !isItem(shown[0]) && !hasOwnText(shown[0]) ? innermost(shown[0]) : element;
};

// The nodes for `element`: its own, or those of its content if it adds nothing to them.
const outline = element => {
  const isOption = /^opt(ion|group)$/.test(element.localName), seen = standIn(element) ? SEEN : sight(element);
  if ((!isRendered(element) && seen < SEEN && !isOption) || (isOption && seen === HIDDEN)) return [];
  const role = isFrame(element) ? "iframe" : element.localName === "html" ? "" : roleOf(element);
  if (role === "iframe" && seen < SEEN) return [];
  const inner = element.localName === "select" || element.localName === "optgroup" ? children(element)
    : isField(element) ? [isButton(element) || /^(checkbox|radio|file)$/.test(element.type) ? "" : element.value]
    : seenParts(element);
  const content = [];
  for (const part of inner) {
    const gap = typeof part !== "string" && isBlock(part) ? [" "] : [];
    for (const node of typeof part === "string" ? [part] : [...gap, ...outline(part), ...gap]) {
      if (typeof node === "string" && typeof content.at(-1) === "string") content[content.length - 1] += node;
      else content.push(node);
    }
  }
  // A control that shows only under the pointer can still be acted on.
  const offered = seen === SEEN || (seen === UNSEEN && isFaded(element) && !isAriaHidden(element) && (isField(element) || /^(button|link)$/.test(role)));
  if (!offered && isField(element)) return [];
  if (!offered || /^(html|body)$/.test(element.localName) || (role === "img" && !nameOf(element) && isAriaHidden(element))) return content;
  const plain = !role || NAMELESS.includes(role), name = plain && !hasOwnName(element) && !attribute(element, "title") ? "" : nameOf(element);
  const nodes = content.map(node => typeof node === "string" ? fold(node) : node).filter(Boolean);
  const pointed = style(element).cursor === "pointer" && style(parent(element)).cursor !== "pointer";
  const hasText = nodes.some(node => typeof node === "string");
  // A box that only lays others out is left out, unless a case may be about it: a row, a list or a region.
  const isGroup = () => nodes.length > 0 && (isItem(element) || element === overlayOf(document) || (nodes.length > 1 && (element.hasAttribute("id") || isPlainList(element))));
  const isHandle = () => is(element, "[contenteditable], [draggable=true]") || element.hasAttribute(SETTINGS.testId) && nodes.length > 1;
  if (plain && !name && !pointed && !hasText && !isHandle() && !isGroup()) return content;
  // Its name would only repeat the lines under it.
  const isSpelledOut = /^(row|(grid)?cell|(row|column)header)$/.test(role) && !hasOwnName(element) && nodes.some(node => typeof node !== "string");
  const only = nodes.length === 1 && (typeof nodes[0] === "string" ? nodes[0] : nodes[0].role === "generic" && !nodes[0].name && !nodes[0].pointed && nodes[0].text);
  return [{
    id: idOf(plain && !name && !pointed && !hasText && !isHandle() && !isItem(element) ? innermost(element) : element), role: plain ? "generic" : role, name: isSpelledOut ? "" : name, pointed, states: states(element, role),
    foreign: role === "iframe" && !element.contentDocument,
    ...(only === name && name && !isSpelledOut ? {} : typeof nodes[0] === "string" && only ? { text: only } : { children: nodes }),
  }];
};

const everyElement = () => document.documentElement ? descendants(document.documentElement) : [];

const snapshot = () => ({
  title: document.title.toWellFormed(),
  nodes: (document.documentElement ? outline(document.documentElement) : []).map(node => typeof node === "string" ? fold(node) : node).filter(Boolean),
  passwords: everyElement().filter(element => isField(element) && isPassword(element)).map(field => fold(field.value)),
});
