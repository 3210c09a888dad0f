// Shows the page that the address names. An address is #/PAGE?NAME=VALUE&…
"use strict";

const site = readOverview();
const PAGES = new Map([["", galleryPage], ["attempt", attemptPage], ["compare", comparePage], ["pair", pairPage]]);
const main = document.querySelector("main");
let leaving = new AbortController();

async function showPage() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const [name, query] = location.hash.replace(/^#\/?/, "").split("?");
  const focused = document.activeElement.name;
  let page;
  try {
    if (!PAGES.has(name)) throw new Error("This site has no such page.");
    page = await PAGES.get(name)(Object.fromEntries(new URLSearchParams(query)), signal);
  } catch (error) {
    page = h("div.document", {}, h("p.panel.empty", { role: "alert" }, error.message, " ", h("a", { href: "#/" }, "Go to the gallery")));
  }
  if (signal.aborted) return;
  fill(main, page);
  scrollTo(0, 0);
  // A filter keeps the focus, so that it can be stepped through by keyboard.
  ([...main.querySelectorAll("[name]")].find((control) => control.name === focused) ?? main).focus({ preventScroll: true });
  const section = ["compare", "pair"].includes(name) ? "#/compare" : "#/";
  for (const link of document.querySelectorAll(".top nav a")) link.ariaCurrent = link.getAttribute("href") === section ? "page" : null;
}

document.querySelector("#runs").textContent = Object.entries(site.runs)
  .map(([name, run]) => (run.running ? `${name}, still running at ${new Date(1000 * run.utc).toLocaleTimeString()}` : name))
  .join(" · ");
addEventListener("keydown", (event) => event.key === "?" && !isForTheBrowser(event) && document.querySelector("#help").togglePopover());
addEventListener("hashchange", showPage);
showPage();
