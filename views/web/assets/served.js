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

// A large run takes longer to show, and its writer needs the processor more: the slower a task
// is, the longer it rests.
async function repeat(task) {
  const started = performance.now();
  await task().catch(() => (byId("offline").hidden = false));
  setTimeout(() => repeat(task), Math.max(POLL_MS, 4 * (performance.now() - started)));
}

async function loadPanels() {
  const { stamp } = document.body.dataset;
  for (const slot of all("[data-load]").filter((each) => each.dataset.stamp !== stamp)) {
    const text = await read(slot.dataset.load);
    if (text !== slot.sent) swap(slot, () => (slot.innerHTML = text));
    slot.sent = text;
    slot.dataset.stamp = stamp;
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
      }
      byId(id).replaceChildren(...next.childNodes);
    });
  }
  document.body.dataset.stamp = fresh.body.dataset.stamp;
  nameThePage();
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
  if (document.hidden) return;
  const state = JSON.parse(await read("/state"));
  if (state.stamp !== document.body.dataset.stamp) await refresh();
  showActivity(state.idle);
  byId("offline").hidden = true;
}

addEventListener("DOMContentLoaded", () => {
  for (const id of ["main", "tabs", "status"]) sent[id] = byId(id).innerHTML;
  nameThePage();
  pointAt(new URLSearchParams(location.search));
  showActivity(Number(document.body.dataset.idle));
  repeat(loadPanels);
  setTimeout(() => repeat(poll), POLL_MS);
});
