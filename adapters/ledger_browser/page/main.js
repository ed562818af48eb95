// What the driver calls. The files of this folder share one scope, and run before the page's own
// scripts. One instance serves a document and all its frames of the same origin.

watch(window);
window.navigation?.addEventListener("navigate", event => event.destination.sameDocument || handOver());
window.addEventListener("pagehide", handOver);

Object.defineProperty(window, Symbol.for("ledger"), {
  value: {
    watch,
    async rest(asked) {
      // A tab or frame that was opened blank keeps its window, and so this script, for its first document.
      watchRoot(document);
      const quiet = await rest(asked);
      return { quiet, endless: [...activity.endless], workers: activity.workers.filter(Boolean), abandoned: activity.abandoned.splice(0) };
    },
    abandon,
    redrawn,
    scroll,
    begin({ forget, leaving }) {
      markSeen(forget);
      // A page that the driver leaves may be gone before it can hand over by itself.
      if (leaving) handOver();
      past.acted = true;
      beginAction();
    },
    // Answers all questions in one task, so that they are all about one state of the page.
    look({ questions, earlier, awaited, known }) {
      const remembers = questions.some(asked => OF_WHAT_IS_SHOWN.includes(asked.get));
      if (remembers && (past.news.size || past.lately.length)) sample();
      const before = Object.entries(earlier).flatMap(([from, { latest, json }]) =>
        from === DOCUMENT ? [] : JSON.parse(json).map(moment => ({ ...moment, latest: latest && moment.latest })));
      const moments = (remembers ? [...before, ...past.kept] : []).map(moment => ({ ...moment, ...thaw(moment), awaited, known }));
      const unanswered = [...activity.channels].find(work => work.unanswered)?.route ?? null;
      return looking(() => questions.map(asked => ({ ...look(asked, moments), unanswered })))();
    },
    frameKeys: looking(({ id }) => withId(id).flatMap(frame => [...framesAround(frame), register(frame)])),
    ...Object.fromEntries(Object.entries({ ancestry, cover, coverOf, decorate, findAll, focus, isOpen, listOf, snapshot, takeKeyboard, ticked, tickSpot, undecorate })
      .map(([name, call]) => [name, looking(call)])),
  },
});
