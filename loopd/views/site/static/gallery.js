// The first page: what went wrong, worst first, and what each kind of failure cost.
"use strict";

const PAGE = 24;

/** The filters of the gallery that was seen last, so that an attempt's page can lead back and on. */
let lastFilters = {};

const hasKind = (row, kind) => kind in row.kinds || kind in row.lost;
const wentWrong = (row) => (row.counted && row.score < 100) || Object.keys(row.kinds).length > 0;
const eventCount = (row) => Object.values(row.kinds).reduce((sum, times) => sum + times, 0);

/** The attempts that pass every filter but those on what happened. */
function inScope({ agent, scenario, town, route }) {
  const wanted = findAgent(agent);
  return site.attempts.filter((row) => (!agent || row.agent === wanted)
    && (!scenario || row.planned.scenarios.includes(scenario))
    && (!town || row.planned.town === town)
    && (!route || row.route.includes(route.trim())));
}

function galleryRows(filters) {
  const { kind, show } = filters;
  return inScope(filters)
    .filter((row) => (kind ? hasKind(row, kind) : show === "all" || wentWrong(row)))
    .sort((a, b) => (a.score ?? 101) - (b.score ?? 101) || eventCount(b) - eventCount(a));
}

function galleryPage(filters, signal) {
  lastFilters = filters;
  const changed = (change) => address("", { ...filters, ...change });
  const filter = (label, name, options) =>
    choice(label, filters[name] ?? "", [["", "All"], ...options], (value) => (location.hash = changed({ [name]: value })));
  const routes = Object.values(site.runs).flatMap((run) => Object.values(run.routes));
  const distinct = (values) => [...new Set(values)].sort().map((value) => [value, value]);
  const scope = inScope(filters);
  const rows = galleryRows(filters);
  const heading = filters.kind ? kindName(filters.kind) : filters.show === "all" ? "Every attempt" : "What went wrong";
  document.title = `${heading}: loopd`;

  return h("div.gallery", {},
    h("aside", {}, costsPanel(scope, filters, changed), agentsPanel(filters, changed)),
    h("section", {},
      h("div.heading", {}, h("h1", {}, heading),
        h("span.muted", { role: "status" }, `${rows.length.toLocaleString("en")} of ${plural(scope.length, "attempt")}, worst first`),
        Object.keys(filters).length > 0 && h("a", { href: "#/" }, "Clear the filters")),
      h("div.filters", {},
        filter("Agent", "agent", site.agents.map((agent) => [agent.key, agent.name])),
        filter("Scenario", "scenario", distinct(routes.flatMap((route) => route.scenarios))),
        filter("Town", "town", distinct(routes.map((route) => route.town))),
        filter("Infraction", "kind", Object.entries(site.kinds).sort((a, b) => a[1].localeCompare(b[1]))),
        h("label.choice", {}, h("span", {}, "Route"), h("input",
          { type: "search", name: "Route", placeholder: "Any id", value: filters.route, onchange: ({ target }) => (location.hash = changed({ route: target.value })) })),
        choice("Show", filters.show ?? "", [["", "Failures"], ["all", "Every attempt"]], (show) => (location.hash = changed({ show })))),
      rows.length ? cards(rows, filters.kind, signal) : h("p.panel.empty", {},
        scope.length && !filters.kind ? ["Nothing went wrong here. ", h("a", { href: changed({ show: "all" }) }, "Show every attempt")] : "No attempt fits these filters.")));
}

function costsPanel(scope, filters, changed) {
  const counted = scope.filter((row) => row.counted);
  const costs = Object.keys(site.kinds)
    .map((kind) => ({
      kind,
      points: counted.reduce((sum, row) => sum + (row.lost[kind] ?? 0), 0) / (counted.length || 1),
      attempts: scope.filter((row) => hasKind(row, kind)).length,
    }))
    .filter(({ attempts }) => attempts)
    .sort((a, b) => b.points - a.points || b.attempts - a.attempts);
  const lost = costs.reduce((sum, { points }) => sum + points, 0);
  return h("div.panel.costs", {},
    h("h2", {}, "Where the points went"),
    counted.length > 0 && h("p.total", {}, h("b", {}, lost.toFixed(1)), ` of 100 lost, on average over ${plural(counted.length, "counted result")}`),
    costs.map(({ kind, points, attempts }) => h(`a.cost.${toneOf(kind)}`,
      { href: changed({ kind: kind === filters.kind ? "" : kind }), "aria-current": kind === filters.kind && "true", title: plural(attempts, "attempt") },
      h("span", {}, kindName(kind), h("small", {}, attempts.toLocaleString("en"))),
      h("b", {}, points ? `−${points.toFixed(1)}` : "0"),
      h("i", { style: { width: `${(100 * points) / (costs[0].points || 1)}%` } }))));
}

function agentsPanel(filters, changed) {
  const chosen = findAgent(filters.agent);
  const shown = chosen ? [chosen] : site.agents;
  return h("div.panel.agents", {},
    h("table", {},
      h("thead", {}, h("tr", {}, h("th", {}, "Agent"), h("th.number", {}, "Score"), h("th.number", {}, "Success"))),
      h("tbody", {}, site.agents.map((agent) => h("tr", { "aria-current": agent === chosen && "true" },
        h("td", {}, h("a", { href: changed({ agent: agent === chosen ? "" : agent.key }) }, agent.name),
          agent.counted < agent.planned && h("small.doubt", {}, ` ${agent.counted} of ${agent.planned}`)),
        h("td.number", {}, agent.score?.toFixed(1) ?? "stopped"),
        h("td.number", {}, agent.success === null ? "–" : `${agent.success.toFixed(0)}%`))))),
    [...new Set(shown.flatMap((agent) => agent.remarks))].map((remark) => {
      const about = shown.filter((agent) => agent.remarks.includes(remark)).map((agent) => agent.name);
      return h("p.remarks", {}, about.length < shown.length && h("b", {}, `${about.join(", ")}: `), remark);
    }),
    h("p.caption", {}, "The ", h("a", { href: "report.html" }, "report"), " has the intervals and every caveat."));
}

/** Cards are made a page at a time, and load their data only when they come into view. */
function cards(rows, kind, signal) {
  const grid = h("div.cards");
  const whenSeen = new Map();
  const watcher = new IntersectionObserver((entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      watcher.unobserve(target);
      whenSeen.get(target)();
    }
  }, { rootMargin: "200px" });
  const watch = (element, action) => whenSeen.set(element, action) && watcher.observe(element);
  signal.addEventListener("abort", () => watcher.disconnect());

  const addPage = () => {
    for (const row of rows.slice(grid.children.length, grid.children.length + PAGE)) {
      const cover = h("div.cover");
      grid.append(card(row, kind, cover));
      watch(cover, () => loadDrive(row).then((drive) => fillCover(cover, drive, kind, signal), (error) => fill(cover, h("p", {}, error.message))));
    }
    if (grid.children.length < rows.length) watch(grid.lastChild, addPage);
  };
  addPage();
  return grid;
}

function card(row, kind, cover) {
  return h("a.card", { href: attemptAddress(row, { kind }) }, cover,
    h("div.title", {}, h("b", {}, routeName(row)), scoreBadge(row)),
    h("div.muted", {}, [row.agent.name, row.planned.town, scenarioName(row.planned)].filter(Boolean).join(" · ")),
    kindChips(row));
}

/** The camera at the incident, which plays under the pointer; or else the view from above. */
function fillCover(cover, drive, kind, signal) {
  if (!drive.driven) return fill(cover, h("p", {}, drive.cause ?? "Not driving yet."));
  const incident = drive.mainIncident(kind);
  // A light or a sign is already behind the camera when it has been run.
  const earlier = ["red_light", "stop_infraction"].includes(incident?.kind) ? 1.5 * site.rate : 0;
  const tick = incident ? Math.max(incident.at.tick - earlier, 1) : drive.driven;
  const clip = drive.clipAt(tick);
  const above = new Above(drive, { metres: 36 });
  above.whole = !incident;
  const when = incident && h("span.when", {}, `${incident.at.game.toFixed(1)} s · ${incident.at.speed.toFixed(1)} m/s`);
  const video = clip && h("video", { src: `${clipSource(drive, clip)}#t=${secondsInto(clip, tick)}`, preload: "metadata", playsinline: true, loop: true, "aria-hidden": "true" });
  fill(cover, video || above.element, when);
  if (video) {
    video.muted = true;
    const card = cover.parentNode;
    card.onpointerenter = card.onfocus = () => {
      video.currentTime = Math.max(secondsInto(clip, tick) - 3, 0);
      video.play().catch((error) => console.info(error));
    };
    card.onpointerleave = card.onblur = () => {
      video.pause();
      video.currentTime = secondsInto(clip, tick);
    };
  } else {
    above.show(tick);
    for (const change of ["theme", "resize"]) addEventListener(change, () => above.show(tick), { signal });
  }
}
