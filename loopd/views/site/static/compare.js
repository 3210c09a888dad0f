// Agents compared: the curves of their conditions, the routes on which two differ, and one route side by side.
"use strict";

/** Python has drawn the curves, and has escaped their text. */
function curvesPage() {
  document.title = "Curves: loopd";
  if (!site.curves.length) throw new Error("This site has no curve. A curve needs conditions that differ in one number.");
  return h("div.document", {},
    h("div.heading", {}, h("h1", {}, "Score against severity"),
      h("span.muted", {}, "Click a point, and then a route, to watch it side by side with the clean drive.")),
    h("div.panel.curves", {}, site.curves.map((svg) => new DOMParser().parseFromString(svg, "image/svg+xml").documentElement)),
    h("p.caption", {}, "The ", h("a", { href: "report.html" }, "report"), " has the loss under each condition, and every caveat."));
}

async function comparePage(query) {
  document.title = "Compare: loopd";
  const named = [query.a, query.b].map((name) => name && requireAgent(name));
  if (site.agents.length < 2) throw new Error("This site has one agent. To compare two, name their runs: loopd show RUN RUN.");
  const a = named[0] || site.agents.find((agent) => agent !== named[1]);
  const b = named[1] || site.agents.find((agent) => agent !== a);
  const { pairs: ids = [], unpaired = [], refusal, warning } = (await loadPairs(a))[b.key] ?? { refusal: "Choose two different agents" };
  const pairs = ids.map(([first, second]) => [findAttempt(a.run, first), findAttempt(b.run, second)]);
  if (!pairs.every(([first, second]) => first?.agent === a && first.decides && second?.decides)) throw new Error("The site has been refreshed. Reload this page.");
  pairs.sort(([a1, b1], [a2, b2]) => Math.abs(b2.score - a2.score) - Math.abs(b1.score - a1.score));
  const hasFlipped = ([first, second]) => first.success !== second.success;
  const side = (name, agent) => choice(name.toUpperCase(), agent.key, site.agents.map((one) => [one.key, one.short]),
    (key) => (location.hash = address("compare", { a: a.key, b: b.key, [name]: key })));
  return h("div.document", {},
    h("div.heading", {}, h("h1", {}, "Compare two agents"), h("span.spacer"), h("div.filters", {}, side("a", a), side("b", b))),
    refusal ? h("p.alert", { role: "alert" }, `${refusal}.`) : [
      warning && h("p.remarks", { role: "note" }, warning,
        [a, b].map((agent, side) => agent.testedUnder && ` ${"AB"[side]} has ${agent.testedUnder}.`)),
      pairsTable("Routes that flipped", "Only one of the two agents succeeded.", pairs.filter(hasFlipped), a, b),
      pairsTable("The other routes", "Both succeeded, or neither did.", pairs.filter((pair) => !hasFlipped(pair)), a, b),
    ],
    unpairedTable(unpaired.flatMap((byReason, side) => Object.entries(byReason).map(([reason, tasks]) => ({ agent: [a, b][side], reason, tasks })))),
    h("p.caption", {}, "loopd compare says whether the difference is more than chance, and lists the settings of both sides."));
}

function unpairedTable(groups) {
  const link = (task) => [h("a", { href: taskAddress(task) }, site.runs[task.agent.run].seeds > 1 ? `${task.route} (seed ${task.seed})` : task.route), " "];
  return groups.length > 0 && h("div.panel", {},
    h("h2", {}, "Tasks without a pair", h("span.muted", {}, `${plural(groups.flatMap(({ tasks }) => tasks).length, "task")}. They are not compared.`)),
    h("div.scroll", {}, h("table.unpaired", {},
      h("thead", {}, h("tr", {}, ["Agent", "Why", "Routes"].map((text) => h("th", {}, text)))),
      h("tbody", {}, groups.map(({ agent, reason, tasks }) => h("tr", {},
        h("td", {}, agentName(agent)), h("td", {}, reason), h("td", {}, tasks.map(([route, seed]) => link({ agent, route, seed })))))))));
}

function pairsTable(title, meaning, pairs, a, b) {
  const heading = (text, number) => h(number ? "th.number" : "th", {}, h("button", {}, text));
  const target = (...pair) => (pair.every((row) => row.hasTicks) ? pairAddress(...pair) : attemptAddress(pair.find((row) => !row.hasTicks)));
  const result = (row) => [
    h("td.number", {}, scoreBadge(row)),
    h("td", {}, kindChips(row)),
  ];
  return h("div.panel", {}, h("h2", {}, title, h("span.muted", {}, `${plural(pairs.length, "pair")}. ${meaning}`)),
    pairs.length > 0 && h("div.scroll", {}, h("table.pairs", {},
      h("thead", {}, h("tr", {}, heading("Route"), heading("Town and scenario"), heading("A", true), heading(agentName(a)), heading("B", true), heading(agentName(b)), heading("B − A", true))),
      h("tbody", {}, pairs.map(([first, second]) => h("tr", {},
        h("td", {}, h("a", { href: target(first, second) }, routeName(first))),
        h("td.muted", {}, placeName(first)),
        result(first), result(second),
        h("td.number", {}, (second.score - first.score).toFixed(1))))))));
}

/** Two runs may use one id for different routes. So across runs, the routes are the same only if they were paired. */
async function haveOneRoute(a, b) {
  if (a.route !== b.route || a.run === b.run) return a.route === b.route;
  return (await loadPairs(a.agent))[b.agent.key].pairs.some(([own]) => findAttempt(a.run, own)?.route === a.route);
}

async function pairPage(query, signal) {
  const rows = [query.a, query.b].map((name = "") => findAttempt(...name.split("/")));
  if (!rows.every(Boolean)) throw new Error("This site has no such pair of attempts.");
  if (!(await haveOneRoute(...rows))) throw new Error("These two attempts are not of the same route, so they cannot be shown side by side.");
  const drives = await Promise.all(rows.map(loadDrive));
  const idle = drives.find((drive) => !drive.driven);
  if (idle) throw new Error(`${idle.row.agent.name} has no tick on this route. ${idle.cause ?? ""}`);
  document.title = `${routeName(rows[0])}, side by side: loopd`;

  const TONES = ["accent", "second"];
  const ABREAST = 0.5; // metres
  const metresOf = (side) => drives[side].metresAt(ticks[side]);
  const isOver = (side) => ticks[side] >= drives[side].length;
  const ticksAt = (metres) => drives.map((drive) => drive.tickAtMetres(metres));
  /** Put one side at this tick, and the other side at the tick on which it first reached the same distance. */
  const place = (side, tick) => {
    metres = drives[side].metresAt(tick);
    ticks = ticksAt(metres).with(side, tick);
  };
  const farthest = Math.max(...drives.map((drive) => drive.metres.at(-1)), 1);
  let metres = clamp(Number(query.m) || 0, 0, farthest);
  let ticks = ticksAt(metres);
  const worse = (rows[1].score ?? 0) < (rows[0].score ?? 0) ? 1 : 0;
  if (query.ticks) ticks = drives.map((drive, side) => clamp(Number(query.ticks.split("-")[side]) || 1, 1, drive.length));
  else if (query.t) place(0, drives[0].tickAt(Number(query.t)));
  else if (!query.m && drives[worse].timed.length) place(worse, drives[worse].mainIncident().at.tick);

  const stages = drives.map((drive, side) => new Stage(drive, (tick) => player.jump(() => place(side, tick)), TONES[side]));
  const clocks = drives.map(() => h("span.muted"));
  const links = rows.map((row) => h("a", {}, h("b", {}, agentName(row.agent))));
  const marks = drives.map((drive, side) => drive.timed.map(({ kind, name, at }, index) =>
    ({ kind, name, side, tick: at.tick, number: "AB"[side] + (index + 1), position: drive.metresAt(at.tick), go: () => place(side, at.tick) })));
  const events = marks.map((own, side) => h("div.moments", {},
    own.map((mark, index) => (mark.element = h(`button.${toneOf(mark.kind)}`, { title: drives[side].timed[index].message, onclick: () => player.goTo(mark) },
      h("span.pin", {}, index + 1), mark.name, h("span.muted", {}, `${drives[side].seconds(mark.tick).toFixed(1)} s`)))),
    drives[side].incidents.filter(({ at }) => !at).map(({ kind, name, message }) => h(`span.chip.${toneOf(kind)}`, { title: message }, name)),
    drives[side].uneventful && h("span.muted", {}, drives[side].uneventful)));
  const both = (column) => drives.map((drive, side) => ({ drive, column, tone: TONES[side], along: (tick) => drive.metresAt(tick) / farthest }));
  const player = new Player({
    range: [0, farthest, 0.5],
    ticksPerSecond: drives[0].rate,
    stages,
    plots: [new Plot("Speed, m/s", [0, topSpeed(drives)], both("speed"), 1), new Plot("Brake", [0, 1], both("brake")), new Plot("Steer", [-1, 1], both("steer"))],
    spans: [],
    marks: marks.flat(),
    isAt: (mark) => ticks[mark.side] === mark.tick,
    position: () => metres,
    tickOf: (drive) => ticks[drives.indexOf(drive)],
    seek: (to) => (ticks = ticksAt((metres = to))),
    /** Time runs for the car that is behind, and the other waits for it. */
    advance(steps) {
      for (let step = 0; step < steps; step++) {
        const goes = [0, 1].map((side) => !isOver(side) && (isOver(1 - side) || metresOf(side) <= metresOf(1 - side) + ABREAST));
        ticks = ticks.map((tick, side) => tick + goes[side]);
        metres = Math.max(metresOf(0), metresOf(1));
      }
      return !(isOver(0) && isOver(1));
    },
    address: () => pairAddress(...rows, { m: metres.toFixed(1), ticks: ticks.join("-") }),
    show() {
      stages.forEach((stage, side) => {
        stage.show(ticks[side], 0);
        links[side].href = attemptAddress(rows[side], { t: drives[side].seconds(ticks[side]).toFixed(2) });
        const ended = metresOf(side) < metres - 2 * ABREAST && ticks[side] >= drives[side].driven;
        clocks[side].textContent = `${drives[side].seconds(ticks[side]).toFixed(1)} s${ended ? `, ended at ${metresOf(side).toFixed(0)} m` : ""}`;
      });
      return `${metres.toFixed(1)} m of ${farthest.toFixed(0)} m along the route`;
    },
  }, "Distance along the route", signal);

  return h("div.pair", {},
    h("div.heading", {}, h("h1", {}, routeName(rows[0])),
      h("span.muted", {}, `${placeName(rows[0])} · aligned by distance`),
      h("span.spacer"), h("a", { href: address("compare", { a: rows[0].agent.key, b: rows[1].agent.key }) }, "All routes of these two")),
    rows.map((row, side) => h("section.side", {},
      h("div.heading", {}, h("span.pin", { style: { background: `var(--${TONES[side]})` } }, "AB"[side]),
        links[side], scoreBadge(row), h("span.spacer"), clocks[side]),
      stages[side].element, events[side])),
    player.element);
}
