// An exported file holds each page as a template, and filters and sorts its lists by itself.

const templateOf = (path) => all("template[data-path]").find((each) => each.dataset.path === path);
const marksOf = (line) => JSON.parse(line.dataset.marks);

function here() {
  const [path, query] = (location.hash.slice(1) || "/").split("?");
  return { path, query: new URLSearchParams(query) };
}

function address(path, query, changes = {}) {
  const changed = new URLSearchParams(query);
  for (const [name, value] of Object.entries({ at: "", ...changes })) {
    if (value) changed.set(name, value);
    else changed.delete(name);
  }
  return `#${path}${changed.size ? `?${changed}` : ""}`;
}

const filtersOf = (query) => [...query].filter(([name]) => !["sort", "search", "at"].includes(name));

// The lines of a list that a query finds, in its order.
function select(list, query) {
  const text = (query.get("search") ?? "").trim().normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  const sort = query.get("sort") ?? "";
  const [column, sign] = sort.startsWith("-") ? [sort.slice(1), -1] : [sort, 1];
  const exactness = (marks) => 2 * marks.texts.includes(text) + (`${marks.key}` === text);
  const rank = (marks) => {
    if (!column) return -exactness(marks);
    return marks.ranks[column] == null ? Number.MAX_VALUE : sign * marks.ranks[column];
  };
  return all("tr[data-marks]", list)
    .map((line) => ({ line, marks: marksOf(line) }))
    .filter(({ marks }) => filtersOf(query).every((pair) => marks.filters.includes(pair.join("="))))
    .filter(({ marks }) => !text || `${marks.key}` === text || marks.texts.some((t) => t.includes(text)))
    .sort((a, b) => rank(a.marks) - rank(b.marks));
}

function arrangeList(path, query) {
  const whole = templateOf(path).content;
  const lines = select(byId("list"), query).map(({ line }) => line);
  byId("list").tBodies[0].replaceChildren(...lines);
  byId("none").hidden = lines.length > 0;
  byId("found").textContent = `${lines.length} of the ${byId("found").textContent} in this file`;
  byId("search").value = query.get("search") ?? "";
  if (byId("partial")) byId("partial").hidden = !byId("search").value && !filtersOf(query).length;
  for (const link of all("tbody a[href]", byId("list"))) {
    const [target, own] = link.getAttribute("href").slice(1).split("?");
    link.href = address(target, query, { at: new URLSearchParams(own).get("at") });
  }
  for (const chip of all(".chip")) {
    const [facet, option] = [chip.closest("nav").dataset.facet, chip.dataset.option];
    chip.href = address(path, query, { [facet]: option });
    chip.ariaCurrent = (query.get(facet) ?? "") === option ? "true" : null;
    const found = select(whole, new URLSearchParams(chip.hash.split("?")[1]));
    chip.querySelector(".count").textContent = found.length;
  }
  for (const heading of all("th[data-column]")) {
    const [column, sort] = [heading.dataset.column, query.get("sort")];
    heading.ariaSort = sort === column ? "ascending" : sort === `-${column}` ? "descending" : null;
    heading.firstChild.href = address(path, query, { sort: sort === column ? `-${column}` : column });
  }
}

function arrangePager(listPath, key, query) {
  const keys = select(templateOf(listPath).content, query).map(({ marks }) => `${marks.key}`);
  const position = keys.indexOf(key);
  if (position < 0) return arrangePager(listPath, key, new URLSearchParams());
  const filters = filtersOf(query).map(([, option]) => option.replaceAll("_", " ")).join(", ");
  byId("position").textContent = `${position + 1} of ${keys.length}${filters && ` · ${filters}`}`;
  byId("up").href = address(listPath, query);
  for (const [id, other] of [["prev", keys[position - 1]], ["next", keys[position + 1]]]) {
    if (other) byId(id).href = address(`${listPath}/${other}`, query);
    else byId(id).removeAttribute("href");
  }
}

function show() {
  const { path, query } = here();
  const [, section, key] = path.split("/");
  const template = templateOf(path);
  byId("main").replaceChildren((template ?? byId("absent")).content.cloneNode(true));
  if (template && key) arrangePager(`/${section}`, key, query);
  else if (template && section) arrangeList(path, query);
  for (const tab of all("#tabs a")) tab.ariaCurrent = tab.hash === `#/${section}` ? "page" : null;
  nameThePage();
  byId("main").focus({ preventScroll: true });
  scrollTo(0, 0);
  pointAt(query);
}

addEventListener("DOMContentLoaded", show);
addEventListener("hashchange", show);
addEventListener("submit", (event) => {
  event.preventDefault();
  const { path, query } = here();
  location.hash = address(path, query, { search: byId("search").value });
});
