// What could identify an element, and each element around it, nearest first.
(element, { testIdAttribute, isAnchor }) => {
  const fold = text => (text ?? "").replace(/\s+/g, " ").trim();
  const parent = node => node.parentElement ?? node.getRootNode().host;
  const siblings = node => [...node.parentNode.children].filter(other => other.localName === node.localName);

  // Texts that tell a row or a card from its like, apart from the element's own.
  const landmarks = around => [...around.querySelectorAll("*")]
    .filter(node => !node.firstElementChild && !node.contains(element) && (isAnchor || !element.contains(node)))
    .filter(node => node.checkVisibility() && !node.closest("button, select, textarea"))
    .slice(0, 8).map(node => fold(node.textContent));

  const chain = [];
  for (let node = element; node && node !== document.documentElement; node = parent(node)) {
    const repeated = siblings(node).some(other => other !== node && other.classList[0] === node.classList[0]);
    const before = node.previousElementSibling;
    chain.push({
      tag: CSS.escape(node.localName),
      place: siblings(node).length > 1 ? siblings(node).indexOf(node) + 1 : 0,
      testId: node.getAttribute(testIdAttribute) ?? "",
      classes: [...node.classList],
      attributes: Object.fromEntries(["id", "name", "title", "alt", "href", "src"]
        .filter(name => node.getAttribute(name)).map(name => [name, node.getAttribute(name)])),
      label: fold(node.getAttribute("aria-label") ?? node.labels?.[0]?.textContent),
      placeholder: fold(node.getAttribute("placeholder")),
      text: node === element && !isAnchor ? fold(node.textContent) : "",
      caption: before?.matches("dt, th, td, label, span, b, strong") && !before.firstElementChild
        ? [before.localName, fold(before.textContent)] : null,
      repeated,
      landmarks: (isAnchor || node !== element) && (repeated || node.matches("tr, li")) ? landmarks(node) : [],
    });
  }
  return chain;
}
