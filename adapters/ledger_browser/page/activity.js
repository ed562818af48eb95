// The work that the page has under way, and so whether it is at rest.
//
// Work is a timer, a request, the reading of a body, or a message that awaits its reply. It is
// waited for unless it repeats for longer than a moment, as a clock or a poll does. Such work is
// background, and so is all that it starts.

// The longest timer that is waited for, and how long repeating work is.
const SHORT_MS = 1500;
// How long repeating work is at first if an action started it, since retries and progress end.
const RETRIES_MS = 3000;
// How long an answer may take where none need come: over a socket, or from a worker.
const REPLY_MS = 1000;
const STREAM_GAP_MS = 2000;
const LEAVING_MS = 150;
// Requests to one address that differ in more than numbers, before they count as repeating.
const MOST_VARIANTS = 20;

const native = Object.fromEntries(["setTimeout", "clearTimeout", "requestAnimationFrame", "requestIdleCallback", "queueMicrotask"]
  .map(name => [name, window[name].bind(window)]));
const postTask = scheduler.postTask.bind(scheduler);
const now = performance.now.bind(performance);

const activity = {
  pending: new Set(),
  // The work whose callback is running. Null means unknown, which is never taken for background.
  cause: null,
  // When the page last had a reason to change: its load, an action, or a new answer.
  promptedAt: now(),
  acted: false,
  // When each kind of work first began since the last action, and how many variants a request had.
  firstAt: new Map(),
  variants: new Map(),
  // Counts whatever shows that the page is not at rest yet.
  changes: 0,
  wroteAt: -Infinity,
  answeredAt: -Infinity,
  // The same, but kept when a timer runs.
  lastAnswerAt: -Infinity,
  // The kinds of work that have gone on for too long in this document.
  overdue: new Set(),
  patience: Infinity,
  // Whether the server could tell the page something unasked: sockets, event streams and polls.
  channels: new Set(),
  polledAt: -Infinity,
  // Work of a loading page that was seen to go on for ever, here or on an earlier visit.
  endless: new Set(),
  abandoned: [],
  workers: [],
  wake: () => {},
};

const noteChange = () => { activity.changes++; activity.wake(); };

const beginWork = (view, key, { delay = 0, lasts = Infinity, ...more } = {}) => {
  const repeats = activity.firstAt.has(key), at = now();
  if (!repeats) activity.firstAt.set(key, at);
  const trait = `${key} ${delay}`;
  const mayEnd = activity.acted && !activity.overdue.has(key) && !activity.endless.has(trait) && (delay > 0 || more.route);
  const limit = mayEnd ? Math.max(SHORT_MS, Math.min(RETRIES_MS, 1.5 * activity.patience)) : SHORT_MS;
  const overdue = repeats && at + delay > Math.max(activity.firstAt.get(key), activity.promptedAt) + limit;
  if (overdue && !activity.cause?.background) activity.overdue.add(key);
  if (overdue && !activity.acted && !activity.cause?.background && delay <= SHORT_MS) activity.endless.add(trait);
  const background = !!activity.cause?.background || overdue;
  const work = { trait, delay, repeats, background, at, until: at + lasts, view, document: view.document, loading: !activity.acted, ...more };
  if (!background && delay <= SHORT_MS) activity.pending.add(work);
  return work;
};

// Unrelated code may share a callback, so a quick timer must first repeat to be recognised.
const isKnownEndless = work => activity.endless.has(work.route) || (activity.endless.has(work.trait) && (work.repeats || work.delay > 250));

const endWork = work => activity.pending.delete(work) && noteChange();

// Called just before the page's own code goes on after some work.
const resumeListeners = [];

// What runs from here to the end of the promise callbacks that it sets off was caused by `work`.
const resume = work => {
  resumeListeners.forEach(listener => listener(work));
  endWork(work);
  if (work.loading && isKnownEndless(work)) work.background = true;
  activity.cause = work;
  let hops = 30;
  const hop = () => activity.cause === work && (hops-- ? native.queueMicrotask(hop) : activity.cause = null);
  native.queueMicrotask(hop);
};

const answered = work => {
  resumeListeners.forEach(listener => listener(work));
  if (!work.background) activity.answeredAt = activity.lastAnswerAt = now();
  if (!work.background && !work.repeats) activity.promptedAt = now();
  if (!work.background && work.writes && (!work.loading || work.overSocket)) activity.wroteAt = now();
  activity.channels.delete(work);
  resume(work);
};

const digest = text => {
  let hash = 0;
  for (let at = 0; at < Math.min(text.length, 2000); at++) hash = (hash * 31 + text.charCodeAt(at)) | 0;
  return hash;
};

const beginRequest = (view, method, address, body) => {
  const url = URL.parse(address, view.document.baseURI), route = `${method} ${url?.origin}${url?.pathname}`;
  const variants = activity.variants.get(route) ?? 0;
  const variant = variants < MOST_VARIANTS ? digest(`${url?.search}${typeof body === "string" ? body : ""}`.replace(/[\d.]+/g, "")) : "";
  activity.variants.set(route, variants + 1);
  const work = beginWork(view, `${route} ${variant}`, { route, writes: !/^(GET|HEAD)$/.test(method) });
  if (work.background || (work.repeats && !work.writes && activity.cause?.timer)) activity.polledAt = now();
  if (work.background) activity.channels.add(work);
  return work;
};

const wrap = (owner, name, around) => {
  if (owner?.[name]) owner[name] = new Proxy(owner[name], around.construct ? around : { apply: around });
};

const watchTimers = view => {
  const sources = new WeakMap(), timers = new Map();
  // All that resolve a promise read alike, as in `await sleep(500)`, so the place of the call tells them apart.
  const sourceOf = callback => {
    const source = Function.prototype.toString.call(callback);
    return source.endsWith("{ [native code] }") ? String(String(new Error().stack).match(/:\d+:\d+/g)) : source;
  };
  const keyOf = callback => sources.get(callback) ?? sources.set(callback, digest(sourceOf(callback))).get(callback);
  for (const [set, clear, kind] of [
    ["setTimeout", "clearTimeout", "timer"], ["setInterval", "clearInterval", "timer"],
    ["requestAnimationFrame", "cancelAnimationFrame", "frame"], ["requestIdleCallback", "cancelIdleCallback", "idle"],
  ]) {
    wrap(view, set, (start, self, [given, ...rest]) => {
      const callback = typeof given === "string" && kind === "timer" ? () => view.eval(given) : given;
      if (typeof callback !== "function") return Reflect.apply(start, self, [given, ...rest]);
      const delay = kind === "timer" ? Number(rest[0]) || 0 : 0, key = `${kind} ${keyOf(callback)}`;
      // A frame that is out of sight is never drawn, so its callbacks may never run.
      const begin = () => beginWork(view, key, { delay, lasts: kind === "timer" ? Infinity : 250, timer: true, long: delay > SHORT_MS });
      const number = Reflect.apply(start, self, [function (...values) {
        const work = timers.get(`${kind} ${number}`) ?? begin();
        timers.delete(`${kind} ${number}`);
        resume(work);
        if (delay > 100 && !work.background) activity.answeredAt = -Infinity;
        if (set === "setInterval") timers.set(`${kind} ${number}`, begin());
        return Reflect.apply(callback, this, values);
      }, ...rest]);
      timers.set(`${kind} ${number}`, begin());
      return number;
    });
    wrap(view, clear, (stop, self, given) => {
      endWork(timers.get(`${kind} ${given[0]}`));
      timers.delete(`${kind} ${given[0]}`);
      return Reflect.apply(stop, self, given);
    });
  }
  wrap(view.Scheduler?.prototype, "postTask", (post, self, given) =>
    following(beginWork(view, "task", { delay: given[1]?.delay ?? 0 }), Reflect.apply(post, self, given), resume));
};

const following = (work, promise, done) => promise.then(
  value => { done(work, value); return value; },
  error => { done(work); throw error; });

const watchRequests = view => {
  // The request behind each response, body and reader.
  const origins = new WeakMap(), opened = new WeakMap();
  wrap(view, "fetch", (fetch, self, given) => {
    const promise = Reflect.apply(fetch, self, given), [input, options] = given;
    const work = beginRequest(view, String(options?.method ?? input?.method ?? "GET").toUpperCase(), String(input?.url ?? input), options?.body);
    return following(work, promise, (_, response) => {
      if (response) origins.set(response, work);
      if (response?.body) origins.set(response.body, work);
      if (!work.writes && response?.headers.get("content-type")?.startsWith("text/event-stream")) work.stream = true;
      answered(work);
    });
  });
  const readingOf = (request, lasts) => {
    const work = { ...request, until: now() + lasts };
    (work.background || work.stream ? activity.channels : activity.pending).add(work);
    return work;
  };
  for (const name of ["arrayBuffer", "blob", "bytes", "formData", "json", "text"]) {
    wrap(view.Response.prototype, name, (read, self, given) => {
      const promise = Reflect.apply(read, self, given);
      return origins.has(self) ? following(readingOf(origins.get(self), Infinity), promise, answered) : promise;
    });
  }
  for (const [owner, name] of [[view.Response, "clone"], [view.ReadableStream, "getReader"], [view.ReadableStream, "pipeThrough"],
    [view.ReadableStream, "tee"], [view.ReadableStream, "values"], [view.ReadableStream, Symbol.asyncIterator]]) {
    wrap(owner.prototype, name, (derive, self, given) => {
      const derived = Reflect.apply(derive, self, given);
      if (origins.has(self)) [derived].flat().forEach(it => origins.set(it, origins.get(self)));
      return derived;
    });
  }
  wrap(view, "Response", {
    construct: (kind, given, target) => {
      const made = Reflect.construct(kind, given, target);
      if (origins.has(given[0])) origins.set(made, origins.get(given[0]));
      return made;
    },
  });
  const iterators = Object.getPrototypeOf(new view.ReadableStream().values());
  for (const [owner, name] of [[view.ReadableStreamDefaultReader.prototype, "read"], [view.ReadableStream.prototype, "pipeTo"], [iterators, "next"]]) {
    wrap(owner, name, (read, self, given) => {
      const promise = Reflect.apply(read, self, given);
      return origins.has(self) ? following(readingOf(origins.get(self), STREAM_GAP_MS), promise, answered) : promise;
    });
  }
  wrap(view.XMLHttpRequest.prototype, "open", (open, self, given) => {
    endWork(opened.get(self)?.work);
    opened.set(self, { method: String(given[0]).toUpperCase(), address: String(given[1]) });
    return Reflect.apply(open, self, given);
  });
  wrap(view.XMLHttpRequest.prototype, "send", (send, self, given) => {
    const result = Reflect.apply(send, self, given), request = opened.get(self);
    if (request && self.readyState !== 4) {
      const work = request.work = beginRequest(view, request.method, request.address, given[0]);
      // Each of these runs the page's handlers, and a capturing listener comes before them.
      for (const event of ["readystatechange", "load", "error", "loadend"]) {
        self.addEventListener(event, () => request === opened.get(self) && self.readyState === 4 && answered(work), true);
      }
      self.addEventListener("abort", () => endWork(work));
    }
    return result;
  });
};

const watchMessages = view => {
  const awaited = new WeakMap();
  for (const name of ["WebSocket", "EventSource", "Worker", "SharedWorker"]) {
    wrap(view, name, {
      construct: (kind, given, target) => {
        const made = Reflect.construct(kind, given, target);
        if (name.endsWith("Worker")) activity.workers.push(URL.parse(given[0], view.document.baseURI)?.href);
        else activity.channels.add({ view, document: view.document, isClosed: () => made.readyState === made.CLOSED });
        // What an action opens is opened for what it will say.
        if (activity.acted && name !== "SharedWorker") awaited.set(made, beginWork(view, name, { lasts: REPLY_MS, writes: true }));
        made.addEventListener("message", () => awaited.has(made) && (answered(awaited.get(made)), awaited.delete(made)));
        return made;
      },
    });
  }
  for (const [kind, name] of [[view.WebSocket, "send"], [view.Worker, "postMessage"]]) {
    wrap(kind.prototype, name, (send, self, given) => {
      endWork(awaited.get(self));
      // A page may load its content over a socket, and the first reply need not be all of it.
      const overSocket = name === "send";
      const work = beginWork(view, name, { lasts: REPLY_MS, writes: overSocket || activity.acted, overSocket });
      awaited.set(self, work);
      // A worker's first reply may only say that it has begun.
      if (activity.acted && !work.background) activity.channels.add({ view, document: view.document, isClosed: () => now() > work.until });
      return Reflect.apply(send, self, given);
    });
  }
  // The driver hears of a navigation a little later than the page starts it.
  view.navigation?.addEventListener("navigate", event => {
    if (!event.destination.sameDocument) activity.pending.add({ view, document: view.document, until: now() + LEAVING_MS });
  });
};

// Storage and cryptography answer later too, with no timer or request to show for it.
const watchLocalWork = view => {
  for (const [owner, name, events] of [[view.IDBFactory, "open", ["success", "error"]], [view.IDBDatabase, "transaction", ["complete", "abort"]]]) {
    wrap(owner.prototype, name, (start, self, given) => {
      const started = Reflect.apply(start, self, given), work = beginWork(view, name, { lasts: SHORT_MS });
      events.forEach(event => started.addEventListener(event, () => resume(work)));
      return started;
    });
  }
  for (const name of ["decrypt", "deriveBits", "deriveKey", "digest", "encrypt", "generateKey", "sign", "verify"]) {
    wrap(view.SubtleCrypto?.prototype, name, (start, self, given) =>
      following(beginWork(view, name), Reflect.apply(start, self, given), resume));
  }
};

// A refresh that the markup asks for is a timer like any other.
const awaitRefresh = view => {
  const delay = 1000 * parseFloat(view.document.querySelector("meta[http-equiv=refresh i][content*=url i]")?.content);
  if (delay <= SHORT_MS) activity.pending.add({ view, document: view.document, loading: true, until: now() + delay + 2 * LEAVING_MS });
};

// Each document and shadow root that is watched.
const roots = new Set();
const changeListeners = [];
const observer = new MutationObserver(records => {
  // The browser would fetch what speculation rules name with no request that could be held.
  for (const root of new Set(records.filter(record => record.addedNodes.length).map(record => record.target.getRootNode()))) {
    const scripts = root.getElementsByTagName?.("script") ?? root.querySelectorAll("script");
    [...scripts].filter(script => /^\s*speculationrules\s*$/i.test(script.type)).forEach(script => script.remove());
  }
  if (!activity.cause?.background && now() < activity.promptedAt + SHORT_MS) noteChange();
  changeListeners.forEach(listener => listener(records));
});
const watchRoot = root => {
  if (roots.has(root)) return;
  roots.add(root);
  observer.observe(root, { subtree: true, childList: true, attributes: true, characterData: true });
  for (const event of ["transitionend", "animationstart", "animationend", "toggle", "DOMContentLoaded"]) {
    root.addEventListener(event, () => changeListeners.forEach(listener => listener([])), true);
  }
};
const liveRoots = () => [...roots].filter(root => root.host?.isConnected ?? root.defaultView ?? (roots.delete(root), false));

const watch = view => {
  watchRoot(view.document);
  watchTimers(view);
  watchRequests(view);
  watchMessages(view);
  watchLocalWork(view);
  wrap(view.EventTarget.prototype, "addEventListener", (listen, self, given) => {
    if (given[0] === "wheel" && self) scrolledByScript.add(self);
    return Reflect.apply(listen, self, given);
  });
  view.addEventListener("load", () => awaitRefresh(view));
  wrap(view.Element.prototype, "attachShadow", (attach, self, given) => {
    const root = Reflect.apply(attach, self, given);
    closedRoots.set(self, root);
    observer.observe(root, { subtree: true, childList: true, attributes: true, characterData: true });
    return root;
  });
  for (const event of ["pointerdown", "click", "keydown", "input", "change"]) {
    view.addEventListener(event, ({ isTrusted }) => {
      if (isTrusted) [activity.promptedAt, activity.cause] = [now(), null];
    }, true);
  }
  view.addEventListener("load", () => { if (!activity.acted) activity.promptedAt = now(); });
};

const isAlive = work => work.view.document === work.document && !work.view.closed;
const stillAlive = work => {
  try { return isAlive(work); } catch { return false; }  // The frame has gone to another origin.
};

// A change of colour alters no reading, and an endless animation has no end to wait for.
const isAnimating = () => liveRoots().some(root => root.getAnimations().some(animation => {
  const { endTime, localTime } = animation.effect?.getComputedTiming() ?? {};
  return animation.playState === "running" && endTime - localTime <= SHORT_MS && now() < activity.promptedAt + 2 * SHORT_MS
    && !/color|shadow|^(background|border|outline|fill|stroke|text-decoration)/.test(animation.transitionProperty ?? "");
}));

// What is still waited for. A request that the page made by itself may be a long poll, so it
// gets only `patience`.
const outstanding = patience => [...activity.pending].filter(work => {
  const mayBePoll = work.route && (work.loading || (work.repeats && !work.writes));
  const known = isKnownEndless(work);
  const spent = mayBePoll && now() > work.at + patience;
  if (spent && !known) activity.abandoned.push(work.route);
  if (spent) activity.endless.add(work.route);
  if (spent || (known && (work.loading || mayBePoll))) {
    work.background = true;
    if (work.route) activity.channels.add(work);
  }
  return (!work.background && now() < work.until && stillAlive(work)) || !activity.pending.delete(work);
});

// After a write, a page that listens to its server may yet be told how the write turned out.
const mayBeTold = () => now() < activity.wroteAt + REPLY_MS && (now() < activity.polledAt + SHORT_MS
  || [...activity.channels].some(it => (stillAlive(it) && !it.isClosed?.()) || !activity.channels.delete(it)));

const pause = ms => new Promise(done => {
  const timer = native.setTimeout(done, ms);
  activity.wake = () => { native.clearTimeout(timer); done(); };
});
// Ends when the page has run all that it had queued, such as a framework's rendering.
const idle = () => new Promise(done => {
  // After input, Chromium may grant no idle time although it has nothing to do. A task of the
  // lowest priority, after a frame, shows the same.
  const timer = native.setTimeout(() => native.requestAnimationFrame(() => postTask(() => done({ didTimeout: false }), { priority: "background" })), 20);
  native.requestIdleCallback(deadline => { native.clearTimeout(timer); done(deadline); }, { timeout: 100 });
});

let restedAt = -1;

// Resolves to whether the page came to rest within `ms`. Before it is left, its own loading is
// not waited for.
const rest = async ({ ms, patience, next, endless }) => {
  endless.forEach(key => activity.endless.add(key));
  activity.patience = patience;
  for (const until = now() + ms; now() < until;) {
    const isBusy = () => outstanding(patience).some(work => next !== "leaving" || !work.loading || work.writes)
      || (next !== "leaving" && (isAnimating() || document.readyState === "loading")) || (next === "reading" && mayBeTold());
    if (isBusy()) {
      restedAt = -1;
      await pause(20);
    } else if (restedAt === activity.changes) {
      return true;
    } else {
      const before = activity.changes, { didTimeout } = await idle();
      if (!didTimeout || now() > activity.promptedAt + SHORT_MS) restedAt = before;
    }
  }
  return false;
};

// Stops waiting for what has outlasted the budget, and returns its requests.
const abandon = () => [...activity.pending].flatMap(work => {
  activity.pending.delete(work);
  work.background = true;
  if (work.route) activity.channels.add(Object.assign(work, { unanswered: work.writes }));
  return work.route ?? [];
});

const beginAction = () => {
  Object.assign(activity, { acted: true, promptedAt: now(), cause: null, wroteAt: -Infinity, answeredAt: -Infinity });
  activity.firstAt.clear();
  activity.variants.clear();
  noteChange();
};
