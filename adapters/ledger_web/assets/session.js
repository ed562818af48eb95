// The token and the reader's choices. They are kept for this origin alone, port included.

const byId = (id) => document.getElementById(id);
const settings = JSON.parse(byId("settings").textContent);
const place = `evidence-ledger ${location.pathname} `;
const kept = (name) => localStorage.getItem(place + name);
const keep = (name, value) => localStorage.setItem(place + name, value);
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

if (settings.ticket) {
  const token = new URLSearchParams(location.search).get("token");
  if (token) keep("token", token);
  // The ticket opens this empty page and nothing else, so the address is safe to show.
  history.replaceState(null, "", `?ticket=${settings.ticket}${location.hash}`);
}

/** `path` is relative, so that it works under a proxy's prefix. */
const ask = (path, options) =>
  fetch(path, { ...options, headers: { [settings.header]: encodeURIComponent(kept("token")) } });

function speak(language) {
  document.documentElement.lang = language === "zh" ? "zh-CN" : "en";
}

function applyChoices() {
  document.documentElement.style.colorScheme = kept("theme") ?? "";
}

function switchTheme() {
  const usual = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  keep("theme", (kept("theme") ?? usual) === "dark" ? "light" : "dark");
  applyChoices();
}

speak(kept("language") ?? settings.language ?? navigator.language.slice(0, 2));
applyChoices();
