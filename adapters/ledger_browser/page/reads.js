// Values, and all else that the driver needs to know of a locator's matches.

// The driver has a sentence for each of these keys.
const refuse = (refusal, property = "") => ({ refusal, property });
const isTextField = element => /^(input|textarea)$/.test(element.localName) && !isButton(element);
const showsItsText = ({ element, sight }) => sight === SEEN || !textOf(element, HIDDEN) || !!textOf(element);
const readText = match => isTextField(match.element) ? refuse(match.sight === HIDDEN ? "hidden" : "field")
  : showsItsText(match) ? { value: textOf(match.element) } : refuse("hidden");
// A field has no text, so a list of filled fields would pass for empty ones.
const entryOf = field => isPassword(field) ? field.value && "••••" : isChecked(field) === undefined ? field.value : "";
const textsOf = ({ on, listed, picked }) => (on.nth === undefined ? listed : picked).filter(match => match.sight > HIDDEN && showsItsText(match));
const ofOne = read => ({ picked }, asked) => picked.length === 1 ? read(picked[0].element, picked[0], asked) : {};

// The page counts as at rest during a transition of colour.
const isChanging = element => !!closest(element, it => it.getAnimations().some(animation =>
  animation.transitionProperty && animation.playState === "running"));

const boxInWindow = element => {
  let { x, y, width, height } = box(element);
  for (let frame = element; (frame = frame.ownerDocument.defaultView.frameElement);) {
    x += box(frame).x + frame.clientLeft + parseFloat(style(frame).paddingLeft);
    y += box(frame).y + frame.clientTop + parseFloat(style(frame).paddingTop);
  }
  const sides = Object.entries({ x, y, width, height, right: x + width, bottom: y + height });
  return Object.fromEntries(sides.map(([name, pixels]) => [name, Math.round(pixels * 100) / 100 || 0]));
};

// A badge often has its words in a plain inner element, and that is the one which a ref or a text finds.
const paintedFor = element => {
  const isClear = node => style(node).backgroundColor === "rgba(0, 0, 0, 0)" && style(node).backgroundImage === "none";
  const text = textOf(element);
  let node = element;
  while (text && isClear(node) && NAMELESS.includes(roleOf(node) || "generic") && parent(node) && !is(parent(node), "body, html") && textOf(parent(node)) === text) node = parent(node);
  return isClear(node) ? element : node;
};

const READS = {
  count: ({ picked }) => ({ value: picked.filter(match => match.sight === SEEN).length }),
  visible: ({ picked }) => ({ value: picked.some(match => match.sight === SEEN) }),
  sources: ({ picked }) => ({ value: picked.map(match => fold(dom.textContent(match.element))) }),
  texts: found => ({ value: textsOf(found).map(({ element }) => isTextField(element) ? entryOf(element) : textOf(element)) }),
  numbers: found => READS.texts(found),
  text: ofOne((_, match) => readText(match)),
  number: ofOne((element, match) => isTextField(element) ? { value: element.value } : readText(match)),
  date: (...asked) => READS.number(...asked),
  enabled: ofOne(element => ({ value: isEnabled(element) })),
  checked: ofOne(element => {
    const value = isChecked(boxOf(element) ?? element);
    return value === undefined ? refuse("no_box") : { value };
  }),
  style: ofOne((element, _, { property }) => {
    const value = style(property === "background-color" ? paintedFor(element) : element).getPropertyValue(property).trim();
    if (!CSS.supports(property, "inherit")) return refuse("no_style", property);
    // An empty text would differ from whatever a check rules out.
    if (!value) return refuse("no_single_value", property);
    return isChanging(element) ? refuse("changing") : { value };
  }),
  box: ofOne((element, match, { property }) => {
    if (match.sight === HIDDEN) return refuse("hidden");
    const sides = boxInWindow(element);
    return isChanging(element) ? refuse("changing") : { value: property ? sides[property] : sides };
  }),
  attribute: ofOne((element, _, asked) => ({ value: element.getAttribute(asked.attribute) })),
  value: ofOne(element => {
    const field = control(element);
    if (field.localName === "select") return { value: [...field.selectedOptions].map(option => option.value).join(", ") };
    if (isField(field) || field.localName === "output") return { value: field.value };
    return field.isContentEditable ? { value: field.innerText } : refuse("no_field");
  }),
  options: ofOne(element => control(element).localName === "select"
    ? { value: [...control(element).options].map(option => [option.value, fold(option.label)]) }
    : dropDownOf(element) ? { value: null } : refuse("no_select")),
};
// The reads that say what is shown, and so can be taken of an earlier moment too.
const OF_WHAT_IS_SHOWN = words("count visible text texts number numbers date");

const summary = element => ({
  tag: control(element).localName,
  id: element.getAttribute("id") ?? "",
  label: beginning((isFrame(element) ? "" : textOf(element) || textOf(element, HIDDEN)) || labelsOf(element)[0] || attribute(element, "placeholder"), 1000),
});

// Playwright finds an element by its key, through the selectors in page_script.py.
const announce = ({ detail }) => document[Symbol.for("ledger.targets")]?.get(detail)?.()
  .forEach(element => element.dispatchEvent(new Event("ledger-found", { composed: true })));
const register = (element, again = () => []) => {
  const targets = element.ownerDocument[Symbol.for("ledger.targets")] ??= new Map();
  targets.set(idOf(element), () => element.isConnected ? [element] : again());
  window.addEventListener("ledger-find", announce);
  if (targets.size > 100) targets.delete(targets.keys().next().value);
  return idOf(element);
};
const framesAround = element => {
  const frame = element.ownerDocument === document ? null : element.ownerDocument.defaultView.frameElement;
  return frame ? [...framesAround(frame), register(frame)] : [];
};

// What a person would call an element, and the text of the row or card that holds it.
const calledBy = element => {
  const own = [element, control(element), closest(element, isControl) ?? element];
  const names = own.flatMap(it => [nameOf(it), ...labelsOf(it), attribute(it, "placeholder"), isField(it) && !isButton(it) ? "" : textOf(it, UNSEEN)]);
  const repeats = it => it.className && [dom.previousElementSibling(it), dom.nextElementSibling(it)].some(other => other?.className === it.className);
  const row = closest(parent(element), it => /^(row|listitem|article|dialog|alertdialog)$/.test(roleOf(it))) ?? closest(parent(element), repeats);
  const prose = it => roleOf(it) === "button" ? [] : seenParts(it).flatMap(part => typeof part === "string" ? part : isBlock(part) ? [" ", ...prose(part), " "] : prose(part));
  const around = `${[captionOf(element)].filter(Boolean).map(it => textOf(it))} ${row ? prose(row).join("") : ""}`;
  return { names: [...new Set(names)].filter(name => name && name.length <= 300), row: beginning(fold(around), 300) };
};

// What the same read gives of each moment at which something was shown that has gone since.
const meanwhile = (asked, moments) => moments.flatMap(({ inert, vanished, latest, url, awaited, known }) => {
  const found = find(asked.path, inert, false, asked.get), { get } = asked;
  if (found.at < asked.path.length - 1) return [];
  const goneAround = element => closest(element, it => vanished.has(it));
  const isIn = (paths, element) => paths.some(path => find(path, inert).picked.some(match => goneAround(match.element) === element));
  // That an unmarked element was there is no proof that it was meant to go, so only its text is read.
  const isMessage = ({ message, fleeting }, part) => message || (fleeting && get === "text" && !part);
  const told = (value, element, part) => ({
    value, url, part, latest, language: languageOf([element]),
    message: isMessage(vanished.get(element), part) && !isIn(known, element), awaited: isIn([...awaited, ...known], element),
    doubt: vanished.get(element).unsure ? "passing" : null, text: beginning(textOf(element), 80),
  });
  const gone = found.picked.filter(match => goneAround(match.element));
  if (/^(count|visible)$/.test(get)) return gone.length ? [told(READS[get](found).value, goneAround(gone[0].element), false)] : [];
  const many = get.endsWith("s"), shaped = texts => many ? texts : texts[0];
  if (gone.length && many) return [told(gone.map(match => textOf(match.element)), goneAround(gone[0].element), gone.length < found.picked.length)];
  if (gone.length) return gone.map(({ element }) => told(textOf(element), goneAround(element), false));
  return [...vanished.keys()].filter(element => textOf(element) && found.picked.some(match => closest(element, it => it === match.element)))
    .map(element => told(shaped([textOf(element)]), element, true));
});

// The words whose case a style sheet changes, as they are written: "Error" may be drawn as "ERROR".
const asWritten = ({ get }, { picked }) => {
  const texts = !/^texts?$/.test(get) ? [] : picked.flatMap(({ element }) => [element, ...descendants(element)])
    .filter(element => isRendered(element) && style(element).textTransform !== "none")
    .map(element => fold(childNodes(element).filter(node => dom.nodeType(node) === 3 && textSight(element, node) === SEEN).map(node => node.data).join("")))
    .filter(Boolean);
  return texts.length ? [{
    value: get === "text" ? texts.join(" ") : texts, url: location.href, part: true, message: false, latest: false,
    doubt: "case",
  }] : [];
};

// Many apps give an error no role, and say what it is only in its class or id.
const isUnmarkedError = element => /(^|[\s_-])(error|alert-danger)/i.test(`${attribute(element, "class")} ${attribute(element, "id")}`)
  && sight(element) === SEEN && !!textOf(element) && !closest(element, it => isControl(it) || roleOf(it) === "heading")
  && !descendants(element).some(it => isField(it) && !isButton(it)) && !is(element, "html, body");

// Why finding nothing, or no such text, may not mean that a person would not see it.
const unseen = (asked, found, moments) => {
  const { on, roots, picked } = found, seen = picked.filter(match => match.sight === SEEN);
  const searched = !seen.length ? roots.map(root => root.documentElement ?? root) : /^texts?$/.test(asked.get) ? seen.map(match => match.element) : [];
  const blind = [...new Set(searched.filter(it => isElement(it)).flatMap(blindSpots))].slice(0, 50);
  // A selector is about the markup of the site under test, and so not about other sites' frames.
  const bySelector = !seen.length && !hasWording(on) && on.role === undefined;
  const asPart = !seen.length && on.exact !== false && hasWording(on) && on.nth === undefined
    && [...asked.path.slice(0, -1), { ...on, exact: false }];
  const part = asPart && (find(asPart, document, false, asked.get).picked.find(match => match.sight === SEEN)?.element);
  const error = !seen.length && on.role === "alert" && !hasWording(on) && searched.filter(it => isElement(it)).flatMap(it => descendants(it)).find(isUnmarkedError);
  return {
    error: error ? summary(error) : null,
    blind: blind.map(it => ({ ...summary(it), source: isFrame(it) ? it.src || it.data || "" : null, ours_only: bySelector })),
    part: part ? summary(part).label || on.name || "" : (asPart && meanwhile({ path: asPart, get: "text" }, moments).find(it => !it.part)?.value) || null,
  };
};

// A framework sends a write for a link that names its method, as data-method="delete" and hx-post do.
const sendsWrite = element => {
  const link = enclosing(element, "a[href]"), write = /(^|[-:])(post|put|patch|delete)$/i;
  return !!link && [...link.attributes].some(({ name, value }) => write.test(name) || (name.includes("method") && write.test(value)));
};
const opensAddress = element => {
  const link = enclosing(element, "a[href]");
  return !!link && /^https?:/.test(link.href) && !/^(#(?![/!])|$)/.test(link.getAttribute("href")) && !sendsWrite(element);
};

const look = (asked, moments) => {
  const view = { href: location.href, around: [...location.ancestorOrigins], title: document.title, parsing: document.readyState === "loading" };
  const page = { ...view, blank: location.href === "about:blank" && !document.body?.firstChild };
  if (!asked.path.length) return page;
  let found;
  try {
    found = find(asked.path, document, asked.acting, asked.get);
  } catch (refusal) {
    if (refusal instanceof Refusal) return { ...page, at: refusal.at, invalid: true };
    throw refusal;
  }
  const { at, roots: [root], listed, picked, partial } = found, arrived = at === asked.path.length - 1;
  const again = looking(() => {
    const anew = find(asked.path, document, true);
    return anew.at === at ? anew.picked.map(match => match.element) : [];
  });
  const home = picked[0]?.element.ownerDocument ?? root.ownerDocument ?? root;
  const shows = OF_WHAT_IS_SHOWN.includes(asked.get), isMissing = !picked.some(match => match.sight === SEEN);
  // What only helps to understand an answer must never cost the answer.
  const mishaps = [];
  const ifPossible = extra => {
    try { return extra(); } catch (error) { return mishaps.push(String(error?.stack ?? error)), {}; }
  };
  return {
    ...page, at, partial, mishaps,
    href: /^http/.test(home.URL) ? home.URL : page.href,
    parsing: page.parsing || home.readyState === "loading",
    listed: listed.length,
    count: picked.length,
    matches: picked.slice(0, 5).map(match => ({
      ...summary(match.element),
      nth: listed.indexOf(match),
      ...(picked.length > 1 ? ifPossible(() => ({ around: textAround(match.element) || headingAbove(match.element) })) : {}),
      shown: match.sight >= UNSEEN || (!!asked.acting && !!standIn(match.element)),
      enabled: isEnabled(match.element),
      control: invitesClicks(match.element),
      readonly: control(match.element).readOnly === true,
      type: control(match.element).localName === "input" ? control(match.element).type : "",
      password: isPassword(match.element),
      foreign: isFrame(match.element) && !match.element.contentDocument,
      key: register(match.element, again),
      frames: framesAround(match.element),
      plain: match.element.getRootNode() === document,
      ...(asked.acting ? { pointer: pointerTarget(match.element), in_form: !!enclosing(match.element, "form"),
        is_link: opensAddress(match.element), writes: sendsWrite(match.element), role: roleOf(match.element) ?? "", ...calledBy(match.element),
        ...asked.titles ? ifPossible(() => ({ titles: titlesOf(match.element) })) : {} } : {}),
    })),
    ...(isMissing ? ifPossible(() => suggestions(found, asked.path)) : {}),
    language: languageOf(picked.map(match => match.element)),
    ...(arrived && asked.get ? READS[asked.get](found, asked) : {}),
    surroundings: arrived && asked.surroundings ? ifPossible(() => surroundings(found, asked.get)) : {},
    ...(arrived && shows ? unseen(asked, found, moments) : {}),
    meanwhile: shows ? [...meanwhile(asked, moments), ...arrived ? asWritten(asked, found) : []] : [],
  };
};
