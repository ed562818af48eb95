// What stands around a value, so that a reviewer can tell a subtotal from a total.

// A text is given whole or not at all, because masking would miss a secret that was cut in two.
const briefText = (element, most = 300) =>
  element && dom.textContent(element).length <= 20 * most && textOf(element).length <= most ? textOf(element) : null;

// The nearest text that says more than the element, and more than a sign or a unit.
const textAround = element => {
  const letters = text => text.match(/\p{L}/gu)?.length ?? 0;
  const own = briefText(element);
  if (own === null) return "";
  let inner = element;
  for (let text; (text = briefText(parent(inner))) !== null; inner = parent(inner))
    if (letters(text) > letters(own) + 1) return text;
  const [before, after] = [dom.previousElementSibling(inner), dom.nextElementSibling(inner)].map(it => briefText(it, 150));
  return before || after ? [before, textOf(inner), after].filter(Boolean).join(" ") : "";
};

const labelAround = element => {
  const cell = closest(element, it => it.localName === "dd" || /cell$/.test(roleOf(it)));
  const before = it => it && (it.localName === "dt" ? it : before(dom.previousElementSibling(it)));
  const term = cell?.localName === "dd" ? briefText(before(cell)) : cell && columnOf(cell);
  return [...labelsOf(element), term].find(label => label && label.length <= 300) ?? "";
};

const headingsIn = cached(root => [...root.querySelectorAll("h1, h2, h3, h4, h5, h6, [role=heading]")].filter(it => sight(it) === SEEN));
const levelOf = heading => Number(heading.getAttribute("aria-level")) || Number(heading.localName[1]) || 2;

// The headings whose sections it lies in, nearest first. A box lies under a heading that opens it.
const headingsOver = element => {
  const isOver = it => it.contains(element) || (element.contains(it) ? firstWords(element) === firstWords(it)
    : it.compareDocumentPosition(element) & Node.DOCUMENT_POSITION_FOLLOWING);
  let least = Infinity;
  return headingsIn(element.getRootNode()).filter(isOver).reverse()
    .filter(it => levelOf(it) < least && (least = levelOf(it))).filter(it => !it.contains(element));
};
const headingAbove = element => briefText(headingsOver(element)[0]) ?? "";

// Those of a control do not count, unless it has unfolded its section.
const firstWords = node => {
  if (typeof node === "string") return fold(node);
  const isOther = isField(node) || (node.localName === "label" ? node.control : isControl(node));
  return isOther && !is(node, "[aria-expanded=true], [open] > summary") ? "" : seenParts(node).values().map(firstWords).find(Boolean) ?? "";
};

// Many pages title a section or a field with plain text: the first words of a box that it lies in,
// or of what stands just before that. These are the nearest few.
const titlesOf = element => {
  // A long code titles nothing, and may be a key that the page shows once.
  const hasCode = words => words.match(/[A-Za-z0-9]{20,}/g)?.some(run => /\d/.test(run));
  const isTitle = words => /\p{L}/u.test(words) && words.length <= 60 && !hasCode(words);
  const isLike = (one, other) => one.localName === other.localName && (!one.classList?.length || !other.classList.length
    || /^(row|listitem|article)$/.test(roleOf(one)) || [...one.classList].some(name => other.classList.contains(name)));
  const titles = new Set([firstWords(element)].filter(words => isTitle(words) && words !== briefText(element)));
  for (let inner = element; parent(inner) && titles.size < 3; inner = parent(inner)) {
    const all = seenParts(parent(inner)).filter(it => it !== " "), own = all.indexOf(inner);
    for (const at of own < 0 ? [] : [own - 1, all.findIndex(firstWords)].filter(at => at >= 0 && at !== own)) {
      // A row does not title the next row, nor a title what follows the next title.
      const words = [inner, ...all.slice(at + 1, own)].some(it => isLike(all[at], it)) ? "" : firstWords(all[at]);
      if (isTitle(words)) titles.add(words);
    }
  }
  return [...titles];
};

// [its number, how many]: among the locator's matches, else among the rows or cards beside its own.
const placeAmong = (element, listed) => {
  const matches = listed.filter(match => match.sight === SEEN).map(match => match.element);
  const mayRepeat = it => !!parent(it) && it.localName !== "td" && (it.className || /^(row|listitem|article|option)$/.test(roleOf(it)));
  const like = it => !mayRepeat(it) ? [] : children(parent(it)).filter(other =>
    other.localName === it.localName && other.className === it.className && sight(other) === SEEN && !isHeaderRow(other));
  const own = matches.length > 1 ? element : closest(element, it => like(it).length > 1);
  const all = matches.length > 1 ? matches : own && like(own);
  return all?.includes(own) ? [all.indexOf(own) + 1, all.length] : null;
};

const surroundings = ({ picked, listed }, get) => {
  const shown = picked.filter(match => match.sight > HIDDEN), { element } = shown[0] ?? {};
  if (!element) return {};
  const isOne = shown.length === 1 && !/^(texts|numbers|count)$/.test(get);
  const own = isOne ? { label: labelAround(element), around: textAround(element), place: placeAmong(element, listed) } : {};
  return Object.fromEntries(Object.entries({ ...own, heading: headingAbove(element), titles: titlesOf(element).join(" | ") }).filter(([, it]) => it));
};
