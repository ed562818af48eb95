// Everything that one look at a locator's matches has to tell, in one round trip.
(elements, { nth, get, attribute, passwords, same }) => {
  const [HIDDEN, EMPTY, TRANSPARENT, SEEN] = [0, 1, 2, 3];
  const fold = text => text.replace(/\s+/g, " ").trim();
  const parent = element => element.assignedSlot ?? element.parentElement ?? element.getRootNode().host;
  const children = element => [...(element.shadowRoot ?? element).children];
  const control = element => (element.localName === "label" && element.control) || element;
  const isField = element => element.matches("input, textarea, select");

  const hasBox = element => {
    const { width, height } = element.getBoundingClientRect();
    if (width > 0 && height > 0) return true;
    const style = getComputedStyle(element);
    if (style.display === "contents" && fold(element.innerText ?? "")) return true;
    return style.overflow === "visible" && style.display !== "none" && children(element).some(hasBox);
  };
  const collapsed = element => {
    const outer = parent(element);
    if (!outer || outer === document.body || /absolute|fixed/.test(getComputedStyle(element).position)) return false;
    const flat = !(outer.clientHeight && outer.clientWidth) && getComputedStyle(outer);
    return (flat && flat.overflow !== "visible" && !/^(inline|contents)$/.test(flat.display)) || collapsed(outer);
  };
  const fading = element => !!element && (
    element.getAnimations().some(animation => animation.playState === "running") || fading(parent(element)));
  const sight = element => {
    const select = element.localName === "option" && !element.hidden && element.closest("select");
    if (select) return sight(select);
    let boxed = element;
    while (getComputedStyle(boxed).display === "contents" && parent(boxed)) boxed = parent(boxed);
    if (!boxed.checkVisibility() || getComputedStyle(element).visibility !== "visible") return HIDDEN;
    if (!hasBox(element) || collapsed(element)) return EMPTY;
    // A styled checkbox is often a transparent real one on top of its picture.
    const opaque = boxed.checkVisibility({ opacityProperty: true }) || isField(element);
    return opaque || fading(element) ? SEEN : TRANSPARENT;
  };

  const isButton = element => element.matches("input:is([type=submit], [type=button], [type=reset])");
  const text = element => fold(
    isButton(element) ? element.value
      : element.localName === "select" ? [...element.selectedOptions].map(option => option.label).join(", ")
      : element.localName === "textarea" ? ""
      : element.innerText ?? element.textContent);
  const enabled = element => !control(element).matches(":disabled") && !element.closest("[aria-disabled=true]");
  const isPassword = element => control(element).matches(passwords);

  const all = elements.map((element, index) => ({ element, index, sight: sight(element) }));
  const best = all.reduce((most, match) => Math.max(most, match.sight), HIDDEN);
  // Empty elements keep their place in a list, so that `nth` does not shift with the data.
  const listed = all.filter(match => match.sight >= Math.min(best, EMPTY));
  const picked = nth === null ? all.filter(match => match.sight === best) : [listed.at(nth)].filter(Boolean);
  const showsItsText = match => match.sight === SEEN || !text(match.element);

  const refuse = reason => ({ refusal: reason });
  const one = read => () => picked.length === 1 ? read(picked[0].element, picked[0]) : {};
  const reads = {
    count: () => ({ value: picked.filter(match => match.sight === SEEN).length }),
    visible: () => ({ value: picked.some(match => match.sight === SEEN) }),
    sources: () => ({ value: picked.map(match => fold(match.element.textContent)) }),
    places: () => ({ value: picked.filter(match => match.sight > HIDDEN).map(match => match.index) }),
    texts: () => ({
      value: (nth === null ? listed : picked)
        .filter(match => match.sight > HIDDEN && showsItsText(match)).map(match => text(match.element)),
    }),
    text: one((element, match) =>
      element.matches("input, textarea") && !isButton(element) ? refuse("is a field, so read its `value`")
        : showsItsText(match) ? { value: text(element) } : refuse("is hidden")),
    number: one((element, match) =>
      element.matches("input, textarea") && !isButton(element) ? { value: element.value } : reads.text()),
    enabled: one(element => ({ value: enabled(element) })),
    checked: one(element => {
      if (control(element).matches("input:is([type=checkbox], [type=radio])")) return { value: control(element).checked };
      const state = element.getAttribute("aria-checked") ?? element.getAttribute("aria-pressed");
      return state === "true" || state === "false" ? { value: state === "true" } : refuse("is not a checkbox, radio button or switch");
    }),
    attribute: one(element => ({ value: element.getAttribute(attribute) })),
    value: one(element => {
      const field = control(element);
      if (field.localName === "select") return { value: [...field.selectedOptions].map(option => option.value).join(", ") };
      if (isField(field) || field.localName === "output") return { value: field.value };
      return field.isContentEditable ? { value: field.innerText } : refuse("is not a field, so read its `text`");
    }),
    options: one(element => control(element).localName === "select"
      ? { value: [...control(element).options].map(option => [option.value, fold(option.label)]) }
      : refuse("is not a <select>. Click it, then click the option")),
  };
  reads.numbers = reads.texts;

  return {
    href: location.href,
    around: [...(location.ancestorOrigins ?? [])],
    title: document.title,
    parsing: document.readyState === "loading",
    blank: location.href === "about:blank" && !document.body?.firstChild,
    listed: listed.length,
    shown: best >= TRANSPARENT,
    count: picked.length,
    matches: picked.slice(0, 5).map(({ element, index, sight }) => ({
      index,
      nth: listed.findIndex(match => match.index === index),
      tag: control(element).localName,
      id: element.id,
      label: (text(element) || element.ariaLabel || element.labels?.[0]?.innerText || element.placeholder || "").slice(0, 1000),
      shown: sight >= TRANSPARENT,
      enabled: enabled(element),
      control: !!element.closest("a, button, label, summary, input, option, [onclick], [tabindex]:not([tabindex='-1'])")
        || getComputedStyle(element).cursor === "pointer",
      readonly: !!control(element).readOnly,
      password: isPassword(element),
      source: (element.localName === "iframe" && !element.srcdoc && element.src) || "",
      same: element === same,
    })),
    ...(get ? reads[get]() : {}),
  };
}
