// From a locator to elements. What is shown wins over what is hidden, and a whole match over a part.

class Refusal {
  constructor(facts) { Object.assign(this, facts); }
}

// Elements are named to the driver by numbers that mean nothing in another document.
const DOCUMENT = Math.random().toString(36).slice(2);
const numbers = new WeakMap(), numbered = new Map();
const idOf = element => {
  if (!numbers.has(element)) numbered.set(numbers.set(element, `${DOCUMENT}-${numbered.size}`).get(element), new WeakRef(element));
  return numbers.get(element);
};
const withId = id => [numbered.get(id)?.deref()].filter(element => element?.isConnected && element.ownerDocument.defaultView);

// ---- CSS that reaches into shadow roots

// The pieces of `selector` between the characters that `at` matches outside brackets and quotes.
const splitSelector = (selector, at) => {
  const pieces = [""];
  let depth = 0;
  for (const [token] of selector.matchAll(/\\[\da-f]{1,6} ?|\\.|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\s*[>+~,]\s*|\s+|./gis)) {
    depth += /^[([]$/.test(token) - /^[)\]]$/.test(token);
    if (depth === 0 && at.test(token)) pieces.push(token.trim(), "");
    else pieces[pieces.length - 1] += token;
  }
  return pieces;
};

// Playwright's pseudo-classes for text and visibility are understood too, also inside others.
// `:under()` is our own.
const EXTENSION = /^:(?:visible(?![\w-])|(text-is|has-text|text|under)\((["']?)(.*)\2\))(.*)$/s;
const NESTING = /^:(has|not|is|where)\((.*:(?:visible|text-is\(|has-text\(|text\(|under\().*)\)([^()]*)$/s;
const compound = (source, scope) => {
  const [first, ...rest] = splitSelector(source, /^:$/).join("\0").replaceAll("\0:\0", "\0:").split("\0");
  const tests = [];
  const native = first + rest.map(pseudo => {
    const [, nesting, inner, following] = pseudo.match(NESTING) ?? [];
    if (nesting) return tests.push(nestedTest(nesting, inner)), following;
    const [extension, kind, , quoted = "", after = ""] = pseudo.match(EXTENSION) ?? [];
    const wanted = fold(unescaped(quoted));
    const holds = element => textOf(element, HIDDEN).toLowerCase().includes(wanted.toLowerCase());
    if (pseudo === ":scope") tests.push(element => element === scope);
    else if (kind === "text-is") tests.push(element => fold(dom.textContent(element)) === wanted || textOf(element) === wanted);
    else if (kind === "under") tests.push(element => headingsOver(element).some(it => comparable(textOf(it)) === comparable(wanted)));
    else if (kind) tests.push(element => holds(element) && (kind === "has-text" || !children(element).some(holds)));
    else if (extension) tests.push(element => sight(element) === SEEN);
    else return pseudo;
    return after;
  }).join("") || "*";
  try {
    is(document.documentElement, source ? native : "");
  } catch {
    throw new Refusal({ kind: "selector" });
  }
  return element => is(element, native) && tests.every(test => test(element));
};

// The browser's own :is() and :where() would drop what they do not understand, and match nothing.
const nestedTest = (kind, selector) => {
  if (kind !== "has") return (test => element => test(element) !== (kind === "not"))(cssTest(selector, null));
  const relative = splitSelector(selector, /^\s*,\s*$/).filter(it => it !== ",").map(it => `:scope ${it.trim()}`).join(",");
  cssTest(relative, null);
  const looksAside = /(^|,):scope [+~]/.test(relative);
  return element => elementsIn((looksAside && dom.parentElement(element)) || element).some(cssTest(relative, element));
};

const cssTest = (selector, scope) => {
  const up = element => dom.parentElement(element) ?? dom.parentNode(element)?.host;
  const alternatives = splitSelector(selector, /^\s*,\s*$/).filter(it => it !== ",").map(complex => {
    const pieces = splitSelector(complex.trim().replace(/^>/, ":scope >"), /^\s*[>+~]\s*$|^\s+$/);
    // Inside an anchor, every part of the selector lies inside it too.
    const inScope = complex.includes(":scope") || pieces[0] === ":scope" || !scope ? () => true
      : element => element !== scope && !!closest(element, it => it === scope);
    let test = (own => element => own(element) && inScope(element))(compound(pieces[0], scope));
    for (let at = 1; at < pieces.length; at += 2) {
      const before = test, own = compound(pieces[at + 1], scope), known = new Map();
      const next = /[+~]/.test(pieces[at]) ? element => dom.previousElementSibling(element) : up;
      const any = element => {
        const passed = [];
        for (; element && !known.has(element) && !before(element); element = next(element)) passed.push(element);
        const found = !!element && (known.get(element) ?? true);
        passed.forEach(it => known.set(it, found));
        return found;
      };
      const holds = /[>+]/.test(pieces[at]) ? element => !!element && before(element) : any;
      test = element => own(element) && holds(next(element));
    }
    return test;
  });
  return element => alternatives.some(test => test(element));
};

// ---- Wording

// Not the signs that may belong to a number. Chinese and Japanese part no words with spaces.
const SET_OFF = / ?([^\p{L}\p{N}\p{M}_ .,+−-]|[\u3040-\u30ff\u3400-\u9fff]) ?/gu;
// Nobody types curly quotes or an ellipsis in a plan, or the spaces of "ann / mill".
const asTyped = text => text.toLowerCase().replace(/[‘’]/g, "'").replace(/[“”]/g, '"').replaceAll("...", "…").replace(SET_OFF, "$1");
// The colon after a label and the star of a required field are no part of the wording.
const comparable = text => asTyped(fold(text)).replace(/^\* ?(?=.)|(?<=.)[ :：*]+$/g, "");
const LETTER = "[A-Za-z\\u00c0-\\u024f\\u0370-\\u052f]";

// A part starts where a word does and splits no number: "valid" is not in "invalid", nor "Order 1"
// in "Order 12". For an action it ends with a word too, so that "Follow" does not click "Following".
const wordingTest = (wanted, whole, acting) => {
  const text = comparable(wanted), letter = new RegExp(LETTER);
  if (whole || !text) return found => found.length >= text.length && comparable(found) === text;
  const before = /^\d/.test(text) ? "(?<!\\d)(?<!\\d[.,])" : letter.test(text[0]) ? `(?<!${LETTER})` : "";
  const after = /\d$/.test(text) ? "(?![.,]?\\d)" : acting && letter.test(text.at(-1)) ? `(?!${LETTER})` : "";
  const pattern = new RegExp(before + text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&") + after);
  return found => pattern.test(asTyped(found));
};

// The stressed word in "Do not <b>delete</b>" is a part of that sentence, and no text of its own.
const isMidSentence = element => {
  if (!/^(b|strong|em|i|u|mark|span)$/.test(element.localName) || style(element).display !== "inline" || isControl(element)) return false;
  const isBadge = element.localName === "span" && parseFloat(style(element).paddingLeft) > 0;
  const [before, after] = [dom.previousSibling(element), dom.nextSibling(element)].map(node => dom.nodeType(node) === 3 ? fold(node.data) : "");
  return !isBadge && /\p{L}$/u.test(textOf(element)) && (/\p{L}$/u.test(before) || /^\p{L}/u.test(after));
};

// ---- Finding

// What lies in `root`, but not in its frames. Light children that no slot shows come too, as hidden.
const elementsIn = cached(root => {
  const found = new Set(dom.nodeType(root) === 9 ? [root.documentElement].filter(Boolean) : []);
  const visit = element => {
    if (isFrame(element) && !copies.has(element)) return;
    for (const child of shadowOf(element) ? [...children(element), ...ownChildren(element)] : children(element)) {
      if (!found.has(child)) visit((found.add(child), child));
    }
  };
  if (dom.nodeType(root) !== 9 || root.documentElement) visit(root.documentElement ?? root);
  return [...found];
});

// A dialog that has no such role: it is fixed over the middle of the page, and hides most of it.
const overlayOf = cached(page => {
  if (!page.defaultView) return null;
  const { innerWidth: width, innerHeight: height } = page.defaultView;
  const covers = it => style(it).position === "fixed" && box(it).width >= 0.9 * width && box(it).height >= 0.9 * height;
  const cover = closest(page.elementFromPoint(width / 2, height / 2), covers);
  const isDialog = it => /dialog$/.test(roleOf(it));
  return cover && !closest(cover, isDialog) && !elementsIn(cover).some(it => isDialog(it) && sight(it) === SEEN)
    && 2 * textOf(cover).length < textOf(page.documentElement).length ? cover : null;
});

const hasRole = (element, { role, label }) => roleOf(element) === role || (role === "cell" && label !== undefined && isCell(element))
  || (role === "dialog" && element === overlayOf(element.ownerDocument) && !!textOf(element));

// The elements that fit all of the locator but its wording.
const ofKind = (on, root) => {
  const css = on.css === undefined ? () => true : cssTest(on.css, dom.nodeType(root) === 9 ? null : root);
  return elementsIn(root).filter(element => (on.test_id === undefined || element.getAttribute(SETTINGS.testId) === on.test_id)
    && (on.role === undefined || (hasRole(element, on) && (sight(element) > HIDDEN || !!standIn(element)))) && css(element));
};

const WORDINGS = {
  name: element => [nameOf(element)],
  // Only with its role, or a field's label would also find the column of that name.
  label: (element, on) => [...labelsOf(element), .../(cell|rowheader)$/.test(on.role) ? columnNames(element) : []],
  placeholder: element => element.hasAttribute("placeholder") ? [attribute(element, "placeholder")] : [],
};
const isTextAlone = on => ["role", "css", "test_id", "label", "placeholder"].every(field => on[field] === undefined);

const matchesIn = (on, root, whole, acting) => {
  let elements = ofKind(on, root);
  for (const [field, texts] of Object.entries(WORDINGS)) {
    const fits = on[field] !== undefined && wordingTest(on[field], whole, acting);
    if (fits) elements = elements.filter(element => texts(element, on).some(fits));
  }
  // What a dialog has put out of reach of screen readers is still seen, but is second choice.
  const exposed = on.role === undefined ? elements : elements.filter(element => !isAriaHidden(element));
  if (on.text === undefined) return (exposed.length || acting ? exposed : elements).map(element => ({ element, sight: sight(element) }));
  const fits = wordingTest(on.text, whole, acting);
  for (const least of [SEEN, UNSEEN, HIDDEN]) {
    const has = element => !isFrame(element) && fits(textOf(element, least));
    const inner = element => isFrame(element) || isField(element) ? [] : children(element);
    const isSmallest = element => has(element) && !inner(element).some(has) && !(whole && isMidSentence(element));
    const holds = element => isSmallest(element) || inner(element).some(holds);
    const test = isTextAlone(on) ? element => isSmallest(element) && !enclosing(element, "select option, html > head") : holds;
    const found = [exposed, acting ? [] : elements].map(some => some.filter(test)).find(some => some.length);
    // Text that reaches into a frame belongs to an element in that frame.
    const own = found?.filter(element => !isTextAlone(on) || !framesIn(element).some(frame => fits(textOf(frame, least))));
    if (own?.length) return own.map(element => ({ element, sight: Math.min(least, sight(element)) }));
  }
  return [];
};

const framesIn = root => elementsIn(root).filter(element =>
  isFrame(element) && !copies.has(element) && element.contentDocument && sight(element) === SEEN);
const bestSight = matches => matches.reduce((best, match) => Math.max(best, match.sight), HIDDEN);

// Frames of the same origin are searched if the document around them shows no match.
const matchesThroughFrames = (on, root, whole, acting) => {
  const own = matchesIn(on, root, whole, acting);
  if (bestSight(own) === SEEN) return own;
  const framed = framesIn(root).flatMap(frame => matchesThroughFrames(on, frame.contentDocument, whole, acting));
  return bestSight(framed) > Math.max(EMPTY, bestSight(own)) ? framed : own;
};

const hasWording = on => ["name", "label", "placeholder", "text"].some(field => on[field] !== undefined);

const isInert = element => !!closest(element, it => it.hasAttribute("inert"))
  || (!!element.ownerDocument.querySelector(":modal") && !closest(element, it => is(it, ":modal")));

const findOne = (on, roots, acting, isList) => {
  const search = whole => [...new Map(roots.flatMap(root => matchesThroughFrames(on, root, whole, acting)).map(it => [it.element, it])).values()];
  let all = on.id ? withId(on.id).map(element => ({ element, sight: sight(element) })) : search(true);
  let partial = false;
  if (on.exact === false && hasWording(on) && (isList || bestSight(all) < SEEN)) {
    const parts = search(false);
    // A whole match wins where one element is sought. A count or a list would miss the others.
    if (!all.length || bestSight(parts) > bestSight(all) || (isList && parts.length > all.length)) [all, partial] = [parts, true];
  }
  // Of several, an action can only mean one that a modal dialog has left within reach.
  const reachable = acting && all.length > 1 && on.nth === undefined ? all.filter(match => !isInert(match.element)) : [];
  if (bestSight(reachable) === SEEN) all = reachable;
  const best = bestSight(all);
  // Empty elements keep their place in a list, so that `nth` does not shift with the data.
  const listed = all.filter(match => match.sight >= Math.min(best, EMPTY));
  const picked = on.nth === undefined ? all.filter(match => match.sight === best) : [listed.at(on.nth)].filter(Boolean);
  return { on, roots, listed, picked, partial };
};

// `path` is a locator's anchors and then itself, outermost first. The result is that of the last
// one reached: an anchor that is not one element, or a frame that cannot be entered, ends the walk.
// A list, a count or the one target of an action is taken from all that its `within` matches.
const find = (path, root, acting = false, get = null) => {
  const isList = ["count", "texts", "numbers"].includes(get);
  for (let at = 0, roots = [root]; ; at++) {
    const takesAll = (isList || acting) && !path[at].is_frame;
    let found;
    try {
      found = { at, ...findOne(path[at], roots, acting, isList && at === path.length - 1) };
    } catch (refusal) {
      throw refusal instanceof Refusal ? Object.assign(refusal, { at }) : refusal;
    }
    if (at === path.length - 1 || !found.picked.length || (found.picked.length > 1 && !takesAll)) return found;
    const [{ element, sight }] = found.picked;
    roots = found.picked.map(match => match.element);
    if (!path[at].is_frame || copies.has(element)) continue;
    const inner = isFrame(element) && sight >= UNSEEN && element.contentDocument;
    if (!inner || (inner.URL === "about:blank" && /^http/.test(element.src) && !inner.body?.firstChild)) return found;
    roots = [inner];
  }
};

// ---- What the page has in place of what was not found

const letterPairs = text => new Set([...` ${text}`].map((_, at) => ` ${text} `.slice(at, at + 2)));

// The few of `things` whose `text` is most like `wanted`.
const likest = (wanted, things, least, text = it => it) => {
  const pairs = letterPairs(comparable(wanted)), isPart = wordingTest(wanted, false, false);
  return things.filter(text).map(thing => {
    const found = letterPairs(comparable(text(thing).slice(0, 200)));
    return { thing, likeness: isPart(text(thing)) + 2 * [...found].filter(pair => pairs.has(pair)).length / (found.size + pairs.size) };
  }).filter(it => it.likeness >= least).sort((a, b) => b.likeness - a.likeness).slice(0, 3).map(it => it.thing);
};

const hasOwnText = element => seenParts(element).some(part => typeof part === "string" && part.trim()) && !isMidSentence(element);

const nearestWordings = (on, field, roots) => {
  const kind = roots.flatMap(it => ofKind(on, it)).filter(element => sight(element) === SEEN);
  const texts = field !== "text" ? kind.flatMap(it => WORDINGS[field](it, on))
    : (isTextAlone(on) ? kind : kind.flatMap(it => [it, ...elementsIn(it)])).filter(hasOwnText).map(it => textOf(it));
  return likest(on[field], [...new Set(texts)], field === "text" ? 0.3 : 0);
};

// Locators that would match: the wording under another role, or a test id, id or class that is alike.
const otherLocators = (on, field, roots) => {
  const shown = () => roots.flatMap(elementsIn).filter(element => sight(element) === SEEN);
  const distinct = things => [...new Map(things.map(it => [JSON.stringify(it), it])).values()];
  if (on.test_id !== undefined && !roots.some(root => ofKind({ test_id: on.test_id }, root).length))
    return likest(on.test_id, distinct(shown().map(it => ({ test_id: it.getAttribute(SETTINGS.testId) }))), 0, it => it.test_id);
  if (on.css !== undefined && !roots.some(root => ofKind({ css: on.css }, root).length)) {
    const had = new Set(shown().flatMap(it => [...[...it.classList].map(name => `.${name}`), ...it.getAttribute("id") ? [`#${it.getAttribute("id")}`] : []]));
    const lacking = (on.css.match(/[#.][A-Za-z_][\w-]*/g) ?? []).find(it => !had.has(it));
    return lacking ? likest(lacking, [...had], 0.4).map(it => ({ css: it[0] + CSS.escape(it.slice(1)) })) : [];
  }
  if (!field) return [];
  const isColumn = field === "label" && !on.role && shown().some(it => columnNames(it).some(wordingTest(on.label, true)));
  if (isColumn) return [{ role: "cell", label: on.label }];
  const others = shown().flatMap(element => {
    const role = roleOf(element), isNamed = role && role !== on.role && (isField(element) || isControl(element) || role === "heading") && nameOf(element);
    if (isNamed) return isTextAlone(on) && textOf(element) ? [] : [{ role, name: nameOf(element) }];
    return !isTextAlone(on) && hasOwnText(element) && !closest(element, isControl) ? [{ text: textOf(element) }] : [];
  });
  return likest(on[field], distinct(others).filter(it => (it.name ?? it.text).length <= 80), 0.8, it => it.name ?? it.text);
};

const suggestions = ({ on, roots: searched, at, listed }, path) => {
  if (on.id || listed.some(match => match.sight === SEEN)) return {};
  const withFrames = around => [around, ...framesIn(around).flatMap(frame => withFrames(frame.contentDocument))];
  const roots = searched.flatMap(withFrames), field = ["name", "label", "placeholder", "text"].findLast(it => on[it] !== undefined);
  const isAnchored = at > 0 && !path[at - 1].is_frame && hasWording(on);
  return {
    nearest: field ? nearestWordings(on, field, roots) : [],
    instead: otherLocators(on, field, roots),
    outside: isAnchored ? findOne(on, [searched[0].ownerDocument], false, true).picked.filter(match => match.sight === SEEN).length : 0,
  };
};
