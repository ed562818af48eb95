// The browser preview. A run takes frames only while someone asks, so we ask only while it shows.

const FRAME_MILLISECONDS = 200;
const playing = new WeakSet();

function playPreviews() {
  for (const preview of document.querySelectorAll("[data-preview]")) {
    if (!playing.has(preview)) play(preview);
    playing.add(preview);
  }
}

function isInSight(preview) {
  const { top, bottom } = preview.getBoundingClientRect();
  const shown = !document.hidden && preview.open && preview.offsetParent !== null;
  return shown && bottom >= 0 && top <= innerHeight;
}

async function frameOf(preview) {
  try {
    const reply = await ask(preview.dataset.preview, { signal: AbortSignal.timeout(10_000) });
    return reply.status === 200 ? URL.createObjectURL(await reply.blob()) : null;
  } catch {
    return null;
  }
}

async function play(preview) {
  const image = preview.querySelector("img");
  let shown = null;
  while (preview.isConnected) {
    if (isInSight(preview)) {
      const frame = byId("offline").hidden ? await frameOf(preview) : null;
      if (frame) {
        image.src = frame;
        await image.decode().catch(() => {});
        preview.closest("#view")?.classList.add("previewed");
      } else image.removeAttribute("src");
      preview.classList.toggle("framed", Boolean(frame));
      preview.classList.remove("stale");
      URL.revokeObjectURL(shown);
      shown = frame;
    } else preview.classList.add("stale");
    await pause(FRAME_MILLISECONDS);
  }
  URL.revokeObjectURL(shown);
}
