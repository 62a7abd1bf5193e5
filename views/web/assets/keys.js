// What a served page and an exported one share: the keys, the theme and clicks on a list.
"use strict";

const byId = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

// A browser may forbid storage, as some do for files.
function stored(action) {
  try {
    return action(localStorage);
  } catch {
    return null;
  }
}

const html = document.documentElement;
html.dataset.theme = stored((storage) => storage.getItem("tabthink-theme")) ?? "";

function switchTheme() {
  const dark = html.dataset.theme
    ? html.dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  html.dataset.theme = dark ? "light" : "dark";
  stored((storage) => storage.setItem("tabthink-theme", html.dataset.theme));
}

function follow(id) {
  if (byId(id)?.href) byId(id).click();
}

function move(step) {
  const items = all("#list tr:not([hidden]) a.item");
  const current = items.findIndex((item) => item.closest("tr").contains(document.activeElement));
  const next = items[current < 0 ? 0 : current + step];
  if (next) next.focus();
  else follow(step > 0 ? "next" : "prev");
}

function openEverything() {
  const open = all("main details").some((details) => !details.open);
  for (const details of all("main details")) details.open = open;
}

function pointAt(parameters) {
  const target = byId(`at-${parameters.get("at")}`);
  target?.classList.add("current");
  target?.focus();
}

function nameThePage() {
  const names = [document.querySelector("main h1"), byId("run-name")];
  document.title = [...names.map((name) => name.textContent), "tabthink"].join(" · ");
}

const KEYS = {
  j: () => move(1),
  k: () => move(-1),
  u: () => follow("up"),
  o: openEverything,
  t: switchTheme,
  "/": () => byId("search")?.select(),
};
const ARROWS = { ArrowRight: () => follow("next"), ArrowLeft: () => follow("prev") };

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  // Where something scrolls sideways, the arrows keep that job.
  const box = event.target.closest(".scroll, .sheet, pre");
  const action = KEYS[event.key] ?? (box?.scrollWidth > box?.clientWidth ? null : ARROWS[event.key]);
  if (!action) return;
  event.preventDefault();
  action();
});

addEventListener("click", (event) => {
  if (event.target.closest("#theme")) switchTheme();
  if (event.target.closest("#skip")) byId("main").focus();
  if (!event.target.closest("a") && getSelection().isCollapsed) {
    event.target.closest("#list tbody tr")?.querySelector("a.item").click();
  }
});
