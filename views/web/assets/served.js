// A served page loads its slow panels, and follows its run.

const POLL_MS = 1000;
const QUIET_SECONDS = 60;
const FOCUSABLE = "a[href], input, summary, [tabindex]";

const read = async (address) => (await fetch(address)).text();
const parse = (text) => new DOMParser().parseFromString(text, "text/html");
const sent = {};

// Elements come and go as a run grows, so the focus returns by address and not by position.
function alike(element, within) {
  const name = (each) => each.id || each.getAttribute("href") || each.closest("[id]").id;
  const wanted = name(element);
  return () => all(FOCUSABLE, within).filter((each) => name(each) === wanted);
}

// Swaps in new content, and keeps what the reader has opened, typed, focused and scrolled to.
function swap(element, change) {
  const opened = all("details[open]", element).map((details) => details.id);
  const twins = element.contains(document.activeElement) ? alike(document.activeElement, element) : () => [];
  const focused = twins().indexOf(document.activeElement);
  const typed = byId("search")?.value;
  const scrolled = all(".scroll, .sheet, pre", element).map((box) => [box.scrollLeft, box.scrollTop]);
  change();
  for (const id of opened) byId(id)?.setAttribute("open", "");
  if (typed !== undefined && byId("search")) byId("search").value = typed;
  twins()[focused]?.focus({ preventScroll: true });
  all(".scroll, .sheet, pre", element).forEach((box, n) => box.scrollTo(...(scrolled[n] ?? [0, 0])));
}

async function loadPanels() {
  for (const slot of all("[data-load]")) {
    const text = await read(slot.dataset.load);
    if (text !== sent[slot.dataset.load]) swap(slot, () => (slot.innerHTML = text));
    sent[slot.dataset.load] = text;
  }
}

async function refresh() {
  const fresh = parse(await read(location.href));
  for (const id of ["main", "tabs", "status"]) {
    const next = fresh.getElementById(id);
    if (next.innerHTML === sent[id]) continue;
    sent[id] = next.innerHTML;
    swap(byId(id), () => {
      for (const slot of all("[data-load]", next)) {
        const shown = all("[data-load]").find((each) => each.dataset.load === slot.dataset.load);
        if (shown) slot.replaceWith(shown);
        else delete sent[slot.dataset.load];
      }
      byId(id).replaceChildren(...next.childNodes);
    });
  }
  document.body.dataset.stamp = fresh.body.dataset.stamp;
  nameThePage();
  await loadPanels();
}

function showActivity(idle) {
  const badge = byId("activity");
  if (!badge) return;
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => idle >= size) ?? [];
  const quiet = idle >= QUIET_SECONDS;
  badge.textContent = quiet ? `Unfinished, quiet for ${Math.floor(idle / size)} ${unit}` : "In progress";
  badge.className = `badge ${quiet ? "warn" : "accent"}`;
}

async function poll() {
  const started = performance.now();
  try {
    if (!document.hidden) {
      const state = JSON.parse(await read("/state"));
      if (state.stamp !== document.body.dataset.stamp) await refresh();
      showActivity(state.idle);
      byId("offline").hidden = true;
    }
  } catch {
    byId("offline").hidden = false;
  }
  // A large run takes longer to show, and the writer needs the processor more.
  setTimeout(poll, Math.max(POLL_MS, 4 * (performance.now() - started)));
}

addEventListener("DOMContentLoaded", async () => {
  for (const id of ["main", "tabs", "status"]) sent[id] = byId(id).innerHTML;
  nameThePage();
  pointAt(new URLSearchParams(location.search));
  showActivity(Number(document.body.dataset.idle));
  await loadPanels().catch(() => (byId("offline").hidden = false));
  setTimeout(poll, POLL_MS);
});
