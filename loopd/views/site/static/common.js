// What the site and the report share: the choice of light or dark, and tables that sort.
"use strict";

function useTheme(theme) {
  document.documentElement.dataset.theme = theme;
  dispatchEvent(new Event("theme"));
}

function rememberedTheme(theme) {
  try {
    if (theme) localStorage.setItem("loopd-theme", theme);
    return localStorage.getItem("loopd-theme");
  } catch (error) {
    console.info("This browser keeps no settings for this page, so the theme lasts until it is closed.", error);
    return theme;
  }
}

function sortBy(heading) {
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.children) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const text = (row) => row.cells[heading.cellIndex].textContent;
  const number = (row) => (text(row) === "-" ? -Number.MAX_VALUE : parseFloat(text(row)));
  const inOrder = new Intl.Collator("en", { numeric: true }).compare;
  const compare = heading.matches(".number") ? (a, b) => number(a) - number(b) : (a, b) => inOrder(text(a), text(b));
  const body = heading.closest("table").tBodies[0];
  for (const row of [...body.rows].sort((a, b) => sign * compare(a, b))) body.append(row);
}

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const followTheme = () => useTheme(rememberedTheme() || (systemIsDark.matches ? "dark" : "light"));
followTheme();
systemIsDark.addEventListener("change", followTheme);

const reportTables = () => [...document.querySelectorAll(".report .scroll")];

addEventListener("load", () => {
  // A table of routes keeps its first three columns in view. Each one's offset is the width of the columns before it.
  for (const table of document.querySelectorAll(".by-route")) {
    ["--first", "--second"].forEach((name, index) => table.style.setProperty(name, `${table.rows[0].cells[index].offsetWidth}px`));
  }
  // After Back, a browser restores the page's scroll position, but not a table's.
  reportTables().forEach((table, index) => history.state?.[index] && table.scrollTo(...history.state[index]));
});

document.addEventListener("click", ({ target }) => {
  const heading = target.closest("th:has(button)");
  if (heading) sortBy(heading);
  if (target.closest(".report td a")) history.replaceState(reportTables().map((table) => [table.scrollLeft, table.scrollTop]), "");
  if (target.id === "theme") useTheme(rememberedTheme(document.documentElement.dataset.theme === "dark" ? "light" : "dark"));
});
