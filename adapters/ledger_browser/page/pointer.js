// Where the pointer and the keyboard go: boxes to tick, what covers a target, focus and scrolling.

const isBox = element => is(element, "input:is([type=checkbox], [type=radio])");

// What is ticked by way of `element`: itself, a box that it lies in or labels, or the one box in it.
const boxOf = element => {
  const isTicked = it => isChecked(it) !== undefined || it.getAttribute("aria-checked") === "mixed";
  const around = closest(element, it => isTicked(it) || isControl(it));
  if (around && isTicked(around)) return control(around);
  const holder = around?.localName === "label" && !around.querySelector("input") ? parent(around) : element;
  const inside = descendants(holder).filter(it => is(it, "input:not([type=hidden]), select, textarea, [aria-checked]"));
  return inside.length === 1 && isTicked(inside[0]) ? inside[0] : undefined;
};

// What may be drawn in place of a box: its labels, or else what stands beside it in their wrapper.
const picturesOf = input => {
  const wrapper = parent(input), isOwn = !input.labels.length && !/^(body|form)$/.test(wrapper.localName) && boxOf(wrapper) === input;
  const beside = isOwn ? children(wrapper).filter(it => it !== input && (it.localName === "label" || !textOf(it))) : [];
  return [...input.labels, ...beside].filter(it => sight(it) === SEEN);
};

// What stands for a styled checkbox or radio button, if the real one takes no clicks.
const standIn = element => {
  if (!isBox(element) || copies.has(element)) return undefined;
  const { zIndex, pointerEvents } = style(element);
  const tuckedAway = sight(element) < SEEN || isClippedWhole(element) || box(element).width <= 1 || zIndex < 0 || pointerEvents === "none";
  return tuckedAway ? picturesOf(element)[0] : undefined;
};

// The middle of a label may be a link, as in "I accept the terms".
const spotOn = label => descendants(label).some(it => isControl(it) && !isBox(it)) ? { x: 2, y: Math.min(8, box(label).height / 2) } : null;

const hitAt = (element, spot) => {
  const { x, y, width, height } = element.getBoundingClientRect();
  return element.getRootNode().elementFromPoint(x + (spot?.x ?? width / 2), y + (spot?.y ?? height / 2));
};

// Playwright goes by the list of all that lies at a spot, which can begin with a box that no click would hit.
const isMistakenForCovered = element => {
  const { x, y, width, height } = element.getBoundingClientRect(), isOwn = hit => !!hit && !!closest(hit, it => it === element);
  return isOwn(hitAt(element)) && !isOwn(element.getRootNode().elementsFromPoint(x + width / 2, y + height / 2)[0]);
};

// A click on what takes no clicks itself lands on the element around it, at the same spot.
const pointerTarget = element => {
  const label = standIn(element);
  if (label) return { key: register(label), position: spotOn(label) };
  const takes = it => style(it).pointerEvents !== "none" && !isClippedWhole(it);
  const outer = closest(element, takes);
  if (outer === element && isMistakenForCovered(element)) return { key: register(element), position: null, force: true };
  if (!outer || outer === element || /^(html|body)$/.test(outer.localName)) return null;
  const [own, around] = [box(element), box(outer)];
  const spot = { x: own.x + own.width / 2 - around.x - outer.clientLeft, y: own.y + own.height / 2 - around.y - outer.clientTop };
  return { key: register(outer), position: isClippedWhole(element) ? null : spot };
};

const ticked = ({ key }) => withId(key).map(boxOf).filter(Boolean).map(it => isChecked(it) ?? "mixed")[0] ?? null;

const dropDownOf = element => closest(element, it => roleOf(it) === "combobox" || it.getAttribute("aria-haspopup") === "listbox");
const isOpen = ({ key }) => withId(key).some(it => dropDownOf(it)?.getAttribute("aria-expanded") === "true");

// Whether a box is ticked, and the first of it and its pictures that a click would reach.
const tickSpot = ({ key }) => withId(key).map(boxOf).filter(Boolean).map(it => {
  const pictures = isBox(it) ? picturesOf(it) : [];
  const choices = standIn(it) ? pictures : [it, ...pictures];
  choices[0].scrollIntoViewIfNeeded();
  const chosen = choices.find(choice => closest(hitAt(choice, spotOn(choice)), hit => hit === choice)) ?? choices[0];
  return { key: register(chosen), position: spotOn(chosen), checked: isChecked(it) ?? null, radio: it.type === "radio" || /radio/.test(roleOf(it)) };
})[0] ?? null;

// What a click on the element would hit in its place.
const coverOf = ({ key }) => withId(key).flatMap(element => {
  const hit = hitAt(element);
  return hit && !closest(hit, it => it === element) ? [summary(hit)] : [];
})[0] ?? null;

// The element that has the keyboard.
const focus = () => {
  let element = document.activeElement ?? document.documentElement;
  for (let inner; (inner = (shadowOf(element) ?? element.contentDocument)?.activeElement);) element = inner;
  return {
    href: element.ownerDocument.URL, password: isPassword(element),
    names: /^(html|body)$/.test(element.localName) ? [] : calledBy(element).names,
    foreign: isFrame(element) && !element.contentDocument ? [...framesAround(element), register(element)] : [],
  };
};

// Whether the element took the keyboard. What is typed then goes after what it holds.
const takeKeyboard = ({ key }) => withId(key).map(control).some(field => {
  const hasIt = () => is(field, ":focus");
  if (hasIt()) return true;
  field.focus();
  if (hasIt()) field.ownerDocument.getSelection().modify("move", "forward", "documentboundary");
  return hasIt();
});

// A tab that is out of sight is never drawn.
const redrawn = () => new Promise(done => {
  native.setTimeout(done, 100);
  native.requestAnimationFrame(() => native.requestAnimationFrame(done));
});

// ---- Scrolling

const AXES = {
  y: { at: "scrollTop", whole: "scrollHeight", shown: "clientHeight", overflow: "overflowY", side: "top" },
  x: { at: "scrollLeft", whole: "scrollWidth", shown: "clientWidth", overflow: "overflowX", side: "left" },
};

// What moves when a person scrolls over `element`: it, the largest pane in it, or the one around it.
const scrollerOf = (element, axis) => {
  const scrolls = it => it[axis.whole] > it[axis.shown] + 1 && (it === it.ownerDocument.scrollingElement
    || (it.localName !== "html" && (/auto|scroll/.test(style(it)[axis.overflow]) || (style(it)[axis.overflow] === "hidden" && scrolledByScript.has(it)))));
  const area = it => it.clientWidth * it.clientHeight;
  return scrolls(element) ? element : descendants(element).filter(it => scrolls(it) && sight(it) === SEEN).sort((a, b) => area(b) - area(a))[0]
    ?? closest(element, scrolls);
};

// Scrolls `to` an edge, a screen "on", back to the "start", or else the element into view.
// Tells whether a pane moved, once the page has been able to draw what follows from it.
const scroll = async ({ key, to }) => {
  const moved = looking(() => (key ? withId(key) : [document.scrollingElement ?? document.documentElement]).some(element => {
    if (!to) return element.scrollIntoView({ block: "center", inline: "nearest", behavior: "instant" });
    const axes = /top|bottom/.test(to) ? [AXES.y] : /left|right/.test(to) ? [AXES.x] : [AXES.y, AXES.x];
    // A strip that scrolls sideways is meant before the page around it.
    const panes = axes.map(axis => ({ axis, pane: scrollerOf(element, axis) })).filter(it => it.pane);
    const { axis, pane } = panes.find(it => closest(it.pane, around => around === element)) ?? panes[0] ?? {};
    if (!pane) return false;
    const before = pane[axis.at], far = pane[axis.whole];
    const by = to === "on" ? 0.8 * pane[axis.shown] : /bottom|right/.test(to) ? far : -far;
    pane.scrollBy({ [axis.side]: by, behavior: "instant" });
    return pane[axis.at] !== before;
  }))();
  await redrawn();
  return moved;
};
