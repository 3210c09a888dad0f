// Shows the page that the address names. An address is #/PAGE?NAME=VALUE&…
"use strict";

const site = readOverview();
const PAGES = new Map([["", galleryPage], ["attempt", attemptPage], ["compare", comparePage], ["pair", pairPage], ["curves", curvesPage]]);
const main = document.querySelector("main");
let leaving = new AbortController();

/** The state in which the user left each page: the address, how far it was scrolled, and the link that had the focus. */
const places = new Map();
let shown = {};
history.scrollRestoration = "manual";

async function showPage() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const [name, query] = location.hash.replace(/^#\/?/, "").split("?");
  const focused = document.activeElement.name;
  const links = () => [...main.querySelectorAll("a")];
  places.set(shown.name, { hash: shown.hash, top: scrollY, link: links().indexOf(document.activeElement) });
  const hash = address(name, Object.fromEntries(new URLSearchParams(query)));
  const place = name !== shown.name && places.get(name)?.hash === hash && places.get(name);
  let page;
  try {
    if (!PAGES.has(name)) throw new Error("This site has no such page.");
    page = await PAGES.get(name)(Object.fromEntries(new URLSearchParams(query)), signal, Boolean(place));
  } catch (error) {
    page = h("div.document", {}, h("p.panel.empty", { role: "alert" }, error.message, " ", h("a", { href: "#/" }, "Go to the gallery")));
  }
  if (signal.aborted) return;
  fill(main, page);
  shown = { name, hash };
  scrollTo(0, place ? place.top : 0);
  // A filter keeps the focus, so that it can be stepped through by keyboard.
  ([...main.querySelectorAll("[name]")].find((control) => control.name === focused) ?? links()[place.link] ?? main).focus({ preventScroll: true });
  const section = { compare: "#/compare", pair: "#/compare", curves: "#/curves" }[name] ?? "#/";
  for (const link of document.querySelectorAll(".top nav a")) link.ariaCurrent = link.getAttribute("href") === section ? "page" : null;
}

document.querySelector("#runs").textContent = Object.entries(site.runs)
  .map(([name, run]) => `${name}, ${run.status}${run.status === "running" ? ` at ${new Date(1000 * run.utc).toLocaleString()}` : ""}`)
  .join(" · ");
document.querySelector("nav [href='#/curves']").hidden = !site.curves.length;
addEventListener("keydown", (event) => event.key === "?" && !isForTheBrowser(event) && document.querySelector("#help").togglePopover());
addEventListener("hashchange", showPage);
showPage();
