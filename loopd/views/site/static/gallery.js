// The first page: what went wrong, worst first, and what each kind of failure cost.
"use strict";

const PAGE = 24;

/** The filters of the gallery that was seen last, for an attempt page's Gallery, Previous and Next links. */
let lastFilters = {};

/** How many cards the gallery had made, so that going back restores the scroll position. */
let lastCards = 0;

const hasKind = (row, kind) => kind in row.kinds || kind in row.lost;
const wentWrong = (row) => Object.keys({ ...row.kinds, ...row.lost }).length > 0;
const eventCount = (row) => Object.values(row.kinds).reduce((sum, times) => sum + times, 0);

/** The rows that pass the agent, scenario, town and route filters. */
function inScope({ agent, scenario, town, route }) {
  const wanted = findAgent(agent);
  return site.rows.filter((row) => (!agent || row.agent === wanted)
    && (!scenario || row.planned.scenarios.includes(scenario))
    && (!town || row.planned.town === town)
    && (!route || row.route === route || row.route === route.trim()));
}

function galleryRows(filters) {
  const { kind, show } = filters;
  const rank = (row) => (row.decides ? row.score ?? 0 : row.id ? 101 : 102);
  return inScope(filters)
    .filter((row) => (kind ? hasKind(row, kind) : show === "all" || wentWrong(row)))
    .sort((a, b) => rank(a) - rank(b) || eventCount(b) - eventCount(a));
}

function galleryPage(filters, signal, returning) {
  lastFilters = filters;
  const changed = (change) => address("", { ...filters, ...change });
  const distinct = (values) => [...new Set(values)].sort().map((value) => [value, value]);
  const routes = Object.values(site.runs).flatMap((run) => Object.entries(run.routes));
  const options = {
    agent: site.agents.map((agent) => [agent.key, agent.short]),
    scenario: distinct(routes.flatMap(([, route]) => route.scenarios)),
    town: distinct(routes.map(([, route]) => route.town)),
    kind: Object.entries(site.kinds).sort((a, b) => a[1].localeCompare(b[1])),
    route: distinct(routes.map(([id]) => id)),
    show: [["all", "Everything"]],
  };
  const chosen = { ...filters, agent: findAgent(filters.agent)?.key ?? filters.agent };
  const filter = (label, name, unset = "All") =>
    choice(label, chosen[name] ?? "", [["", unset], ...options[name]], (value) => (location.hash = changed({ [name]: value })));
  const unknown = Object.entries(chosen)
    .filter(([name, value]) => value && !(Object.hasOwn(options, name) && options[name].some(([key]) => [value, value.trim()].includes(key))))
    .map(([name, value]) => `This site has no ${{ kind: "failure", show: "view" }[name] ?? name} “${value}”.`);
  const scope = inScope(filters);
  const rows = galleryRows(filters);
  const isFinal = scope.every((row) => row.agent.score !== null);
  const heading = filters.kind ? kindName(filters.kind) : filters.show === "all" ? "Every task and attempt" : "What went wrong";
  const [idle, allIdle] = [rows, scope].map((some) => some.filter((row) => !row.id).length);
  document.title = `${heading}: loopd`;

  return h("div.gallery", {},
    h("aside", {}, agentsPanel(filters, changed), scope.length > 0 && costsPanel(scope, isFinal, filters.kind, changed)),
    h("section", {},
      Object.values(site.runs).flatMap((run) => run.alerts).map((text) => h("p.alert", { role: "alert" }, text)),
      h("div.heading", {}, h("h1", {}, heading),
        h("span.muted", { role: "status" }, `${(rows.length - idle).toLocaleString("en")} of ${plural(scope.filter((row) => row.id).length, "attempt")}`,
          idle > 0 && ` and ${idle < allIdle ? `${idle.toLocaleString("en")} of ` : ""}${plural(allIdle, "task")} without a result`, ", worst first"),
        Object.keys(filters).length > 0 && h("a", { href: "#/" }, "Clear the filters")),
      h("div.filters", {},
        filter("Agent", "agent"), filter("Scenario", "scenario"), filter("Town", "town"), filter("Infraction", "kind"),
        h("label.choice", {}, h("span", {}, "Route"),
          h("datalist", { id: "routes" }, options.route.map(([value]) => h("option", { value }))),
          h("input", { type: "search", name: "Route", list: "routes", placeholder: "Route id", value: filters.route,
            onchange: ({ target }) => (location.hash = changed({ route: target.value })) })),
        filter("Show", "show", "Failures")),
      unknown.map((text) => h("p.alert", { role: "alert" }, text)),
      rows.length ? cards(rows, filters.kind, returning ? lastCards : 0, signal) : h("p.panel.empty", {},
        scope.length && !filters.kind
          ? [isFinal ? "Nothing went wrong here. " : "Nothing has gone wrong here so far. ", h("a", { href: changed({ show: "all" }) }, "Show every task")]
          : "No attempt matches these filters.")));
}

/** The points and the tallies are over the same tasks. Attempts that do not count are listed apart, with no points. */
function costsPanel(scope, isFinal, chosenKind, changed) {
  const tally = (rows) => Object.keys(site.kinds)
    .map((kind) => ({
      kind,
      points: rows.reduce((sum, row) => sum + (row.lost[kind] ?? 0), 0) / rows.length,
      times: rows.filter((row) => hasKind(row, kind)).length,
    }))
    .filter(({ times }) => times)
    .sort((a, b) => b.points - a.points || b.times - a.times);
  const known = scope.filter((row) => row.decides);
  const [costs, others] = [known, scope.filter((row) => row.id && !row.decides)].map(tally);
  const line = (kind, tally, ...rest) => h(`a.cost.${toneOf(kind)}`,
    { href: changed({ kind: kind === chosenKind ? "" : kind }), "aria-current": kind === chosenKind && "true" },
    h("span", {}, kindName(kind), " ", h("small", {}, tally)), rest);
  const agents = new Set(known.map((row) => row.agent)).size;
  const over = `${plural(known.length, "task")}${agents > 1 ? ` of ${agents} agents` : ""}`;
  return h("div.panel.costs", {},
    h("h2", {}, "Where the points went"),
    isFinal
      ? h("p.total", {}, h("b", {}, costs.reduce((sum, { points }) => sum + points, 0).toFixed(1)), ` of 100 lost, on average over ${over}`)
      : h("p.total", {}, known.length ? `Not a result: the average over only ${over}.` : "No task is finished."),
    costs.map(({ kind, points, times }) => line(kind, `in ${plural(times, "task")}`,
      h("b", {}, points ? `−${points.toFixed(1)}` : "0"),
      h("i", { style: { width: `${(100 * points) / (costs[0].points || 1)}%` } }))),
    others.length > 0 && h("div.uncounted", {}, h("h2", {}, "In attempts that do not count"),
      others.map(({ kind, times }) => line(kind, `in ${plural(times, "attempt")}`))));
}

function agentsPanel(filters, changed) {
  const chosen = findAgent(filters.agent);
  const figures = (agent) => {
    if (agent.score !== null) return ["score ", h("b", {}, agent.score.toFixed(1)), ` · success ${agent.success.toFixed(0)}%`];
    return agent.shortEstimate ? `estimate ${agent.shortEstimate}` : "no score";
  };
  return h("div.panel", {},
    h("div.agents", {}, site.agents.map((agent) =>
      h("a", { href: changed({ agent: agent === chosen ? "" : agent.key }), "aria-current": agent === chosen && "true" },
        agentName(agent),
        h("div", {}, h("span", {}, figures(agent)), " ",
          agent.counted < agent.planned && h("small.doubt", {}, `${agent.counted} of ${agent.planned} counted`)),
        agent.testedUnder && h("small.muted", { title: agent.testedUnder }, "under a condition "),
        agent.stopped && h("small.doubt", { title: agent.stopped }, "stopped by the race")))),
    remarksBox(chosen),
    site.curves.length > 0 && h("p.caption", {}, "The ", h("a", { href: "#/curves" }, "curves"), " plot the score against each condition's severity."),
    h("p.caption", {}, "The ", h("a", { href: "report.html" }, "report"), " has the intervals and every caveat."));
}

/** Each remark once, with the agents that it is about. The closed box shows the remarks about all results. */
function remarksBox(chosen) {
  const remarks = site.remarks.flatMap(({ agents, texts }) => texts.map((text) => ({ text, about: agents.map((index) => site.agents[index]) })))
    .filter(({ about }) => !chosen || about.includes(chosen));
  const general = remarks.filter(({ about }) => chosen || site.agents.every((agent) => about.includes(agent) || !agent.counted));
  return remarks.length > 0 && h("details.remarks", {},
    h("summary", {}, plural(remarks.length, "remark"), general.length > 0 && h("span", {}, `: ${general.map(({ text }) => text).join("; ")}`)),
    h("ul", {}, remarks.map(({ text, about }) => h("li", {}, text, " ",
      !chosen && about.length < site.agents.length && h("span.muted", {}, about.map((agent) => agent.short).join(", "))))));
}

/** Cards are made a page at a time, and load their data only when they come into view. */
function cards(rows, kind, atFirst, signal) {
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

  const add = (number) => {
    for (const row of rows.slice(grid.children.length, grid.children.length + number)) {
      const cover = h("div.cover", {}, !row.id && h("p", {}, row.tries.length ? `No result after ${plural(row.tries.length, "attempt")}` : "Not driven"));
      grid.append(card(row, kind, cover));
      if (row.id) watch(cover, () => loadDrive(row).then((drive) => fillCover(cover, drive, kind, signal), (error) => fill(cover, h("p", {}, error.message))));
    }
    lastCards = grid.children.length;
    if (lastCards < rows.length) watch(grid.lastChild, () => add(PAGE));
  };
  add(Math.max(atFirst, PAGE));
  return grid;
}

function card(row, kind, cover) {
  return h("a.card", { href: attemptAddress(row, { kind }) }, cover,
    h("div.title", {}, h("b", {}, routeName(row)), scoreBadge(row)),
    h("div.agent", {}, agentName(row.agent)),
    h("div.muted", { title: placeName(row) }, placeName(row)),
    kindChips(row),
    row.whyNot && h("div.why", { title: row.whyNot }, row.whyNot));
}

/** A card's cover is the clip at the incident, which plays on hover. Without a clip, it is the view from above. */
function fillCover(cover, drive, kind, signal) {
  if (!drive.driven) return fill(cover, h("p", {}, drive.cause ? "No tick to show" : "Not driving yet"));
  const incident = drive.mainIncident(kind);
  // Show an earlier moment: when the car runs a red light or a stop sign, it is already behind the camera.
  const earlier = ["red_light", "stop_infraction"].includes(incident?.kind) ? 1.5 * drive.rate : 0;
  const tick = incident ? Math.max(incident.at.tick - earlier, 1) : drive.driven;
  const clip = drive.clipAt(tick);
  const above = new Above(drive, { metres: 36 });
  above.whole = !incident;
  const when = incident && h("span.when", {}, `${incident.at.game.toFixed(1)} s · ${incident.at.speed.toFixed(1)} m/s`);
  const video = clip && h("video", { src: `${clipSource(drive, clip)}#t=${secondsInto(drive, clip, tick)}`, preload: "metadata", playsinline: true, loop: true, "aria-hidden": "true" });
  fill(cover, video || above.element, when);
  if (video) {
    video.muted = true;
    const card = cover.parentNode;
    card.onpointerenter = card.onfocus = () => {
      video.currentTime = Math.max(secondsInto(drive, clip, tick) - 3, 0);
      video.play().catch((error) => console.info(error));
    };
    card.onpointerleave = card.onblur = () => {
      video.pause();
      video.currentTime = secondsInto(drive, clip, tick);
    };
  } else {
    above.show(tick);
    for (const change of ["theme", "resize"]) addEventListener(change, () => above.show(tick), { signal });
  }
}
