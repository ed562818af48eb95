// Loaded into Playwright's own process, which shares our process group. A signal to the group must
// not end it, because cleanup steps still need the browser. It ends when our pipe to it closes.
if (process.argv.includes("run-driver")) {
  for (const signal of ["SIGTERM", "SIGHUP"]) process.on(signal, () => {});
}
