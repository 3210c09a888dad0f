// One attempt: the camera, the view from above and the plots on one slider, and all that is known about it.
"use strict";

async function attemptPage(query, signal) {
  const task = query.agent ? requireTask(query) : null;
  if (task && !task.attempt) return taskPage(task);
  const row = findAttempt(task?.run ?? query.run, query.id ?? task?.attempt);
  if (!row) throw new Error("This site has no such attempt. If the run has continued, run loopd show again.");
  const [drive, rivals] = await Promise.all([loadDrive(row), rivalsOf(row)]);
  document.title = `${routeName(row)}, ${row.agent.name}: loopd`;

  let tick = query.t ? drive.tickAt(Number(query.t)) : drive.mainIncident(query.kind)?.at.tick ?? 1;
  const goTo = (to) => player.seek(to);
  const marks = drive.timed.map(({ kind, name, at }, index) => ({ kind, name, number: index + 1, position: at.tick, go: () => (tick = at.tick) }));
  const [events, notes] = [eventsPanel(drive, marks, (mark) => player?.goTo(mark)), notesPanel(drive, goTo)];
  const sideBySide = rivals.filter(() => drive.driven).map((rival) => h("a", { href: pairAddress(row, rival) }, agentName(rival.agent), scoreBadge(rival)));
  const stage = drive.driven && new Stage(drive, goTo);
  const series = (column, tone) => ({ drive, column, tone, answers: drive.answers, along: (at) => (at - 1) / (drive.length - 1 || 1) });
  const delay = drive.answers && h("p.delay");
  const player = !stage ? null : new Player({
    range: [1, drive.length, 1],
    ticksPerSecond: drive.rate,
    stages: [stage],
    plots: [
      new Plot("Speed, m/s", [0, topSpeed([drive])], [series("speed", "accent")], 1),
      new Plot("Throttle, brake", [0, 1], [series("throttle", "good"), series("brake", "bad")]),
      new Plot("Steer", [-1, 1], [series("steer", "fault")]),
    ],
    spans: drive.clips.map((clip) => [clip.first, clip.last]),
    marks,
    isAt: (mark) => tick === mark.position,
    position: () => tick,
    tickOf: () => tick,
    seek: (to) => (tick = Math.round(to)),
    advance: (ticks) => (tick = Math.min(tick + ticks, drive.length)) < drive.length,
    address: () => attemptAddress(row, { t: drive.seconds(tick).toFixed(2) }),
    show(rate) {
      stage.show(tick, rate);
      notes?.show(tick);
      if (delay) delay.textContent = drive.delayInWords(tick);
      sideBySide.forEach((link, index) => (link.href = pairAddress(row, rivals[index], { t: drive.seconds(tick).toFixed(2) })));
      return `${drive.seconds(tick).toFixed(2)} s of ${drive.seconds(drive.length).toFixed(2)} s · tick ${tick} · ${drive.metresAt(tick).toFixed(0)} m along the route`;
    },
  }, "Time", signal);
  if (!player) notes?.show(0);
  if (delay) player?.element.append(delay);

  return h("div.attempt", {},
    attemptHeading(row, sideBySide, signal),
    h("section.instruments", {}, stage ? [stage.element, player.element] : h("p.panel.empty", {}, "There is no tick to show. ", drive.cause)),
    h("aside", {}, notes?.element, events, factsPanel(drive), triesPanel(row)));
}

function requireTask({ agent: name, route, seed = 0 }) {
  const agent = requireAgent(name);
  const task = site.tasks.find((one) => one.agent === agent && one.route === route && one.seed === Number(seed));
  if (!task) throw new Error(`This site has no such attempt: ${agent.name} has no task with route “${route ?? ""}” and seed ${seed}.`);
  return task;
}

/** For a task that was never driven. */
function taskPage(task) {
  document.title = `${routeName(task)}, ${task.agent.name}: loopd`;
  return h("div.document", {},
    h("div.heading", {}, h("h1", {}, routeName(task)), agentName(task.agent), h("span.muted", {}, placeName(task)),
      h("span.spacer"), h("a", { href: address("", lastFilters) }, "Gallery")),
    h("p.panel.empty", {}, `This task has no attempt: ${noResult(task)}`));
}

const noResult = (task) => `${task.reason}. ${task.known ? "It scores 0." : "Its score is unknown."}`;

/** The other agents' attempts that are paired with this task's result, and have a tick to show. */
async function rivalsOf({ agent, task }) {
  const pairings = await loadPairs(agent);
  return site.agents.flatMap((other) => findAttempt(other.run, pairings[other.key]?.pairs.find(([own]) => own === task.attempt)?.[1]) ?? [])
    .filter((rival) => rival.hasTicks);
}

function attemptHeading(row, sideBySide, signal) {
  const rows = galleryRows(lastFilters).filter(({ id }) => id);
  const at = rows.indexOf(row);
  const [previous, next] = [-1, 1].map((step) => at >= 0 && rows[at + step] && attemptAddress(rows[at + step], { kind: lastFilters.kind }));
  addEventListener("keydown", (event) => {
    const to = { k: previous, j: next }[event.key];
    if (to && !isForTheBrowser(event)) location.hash = to;
  }, { signal });
  return h("div.heading", {},
    scoreBadge(row), h("h1", {}, routeName(row)), agentName(row.agent), h("span.muted", {}, placeName(row)),
    h("span.spacer"),
    sideBySide.length > 0 && h("details.menu", {}, h("summary", {}, "Side by side with…"), h("div.panel", {}, sideBySide)),
    h("a", { href: address("", lastFilters) }, "Gallery"),
    previous && h("a", { href: previous }, "← Previous"),
    next && h("a", { href: next }, "Next →"));
}

function eventsPanel(drive, marks, goTo) {
  const { lost } = drive.row;
  const firstOfKind = (incident) => drive.incidents.find(({ kind }) => kind === incident.kind) === incident;
  return h("div.panel.events", {}, h("h2", {}, "What happened"),
    drive.incidents.map((incident, index) => {
      const { kind, name, message, at, scenario, overall } = incident;
      const when = at ? `${at.estimated ? "about " : ""}${at.game.toFixed(1)} s · ${at.speed.toFixed(1)} m/s` : overall ? "Over the whole drive" : "The time is not known";
      const alike = drive.incidents.filter((other) => other.kind === kind).length;
      const element = h(`${at ? "button" : "div"}.event.${toneOf(kind)}`, { onclick: () => at && goTo(marks[index]) },
        h("span.pin", {}, at ? index + 1 : overall ? "" : "?"),
        h("b", {}, name),
        h("span.points", {}, lost[kind] && firstOfKind(incident) ? `−${lost[kind].toFixed(1)}${alike > 1 ? ` for ${alike}` : ""}` : ""),
        h("span.muted", {}, when, scenario && ` · ${scenario}`),
        h("span.message", {}, message));
      if (at) marks[index].element = element;
      return element;
    }),
    drive.uneventful && h("p.muted", {}, drive.uneventful),
    drive.slowness && !lost[MIN_SPEED] && h("p.caption", {}, `${drive.slowness}.`));
}

function factsPanel(drive) {
  const { row, driver } = drive;
  const facts = {
    Agent: row.agent.short !== row.agent.name && row.agent.name,
    Outcome: `${row.outcome.replace("_", " ")}${row.outcome === "running" ? "" : row.decides ? ", counted" : ", not counted"}`,
    Cause: drive.cause,
    Task: row.task.reason ? noResult(row.task) : !row.decides && h("a", { href: taskAddress(row) }, `attempt ${row.task.attempt} counts`),
    Accepted: drive.accepted,
    Score: !row.decides && drive.score != null && `${drive.score.toFixed(1)}, which does not count`,
    Driven: drive.completion != null && `${drive.completion.toFixed(1)}% of the route`,
    Scenario: row.planned.scenarios.join(", ") || "none",
    Weather: row.task.weather || [row.planned.weather, drive.weatherId != null && `preset ${drive.weatherId}`].filter(Boolean).join("; ") || "not recorded",
    Driver: [h(driver.verdict === "verified" ? "b.good" : "b.doubt", {}, driver.verdict), driver.likely && `, likely ${driver.likely}`, `: ${driver.reason}`],
    Stall: drive.stall ?? "none",
    Clips: drive.driven && !drive.clips.length ? "none were saved" : null,
  };
  return h("div.panel", {}, h("h2", {}, `Attempt ${row.id} of ${row.run}`),
    h("dl.facts", {}, Object.entries(facts).map(([name, value]) => value && [h("dt", {}, name), h("dd", {}, value)])),
    [...drive.stamps, ...drive.damage, ...drive.warnings].map((text) => h("p.remarks", {}, text)));
}

function triesPanel(row) {
  const { tries } = row.task;
  return tries.length > 1 && h("div.panel.tries", {}, h("h2", {}, "Attempts at this task"),
    tries.map((other, index) => h("a", { href: attemptAddress(other), "aria-current": other === row && "page" },
      `Try ${index + 1}: ${other.outcome.replace("_", " ")}`, scoreBadge(other))));
}

/** What the agent printed and noted. Only the lines around the slider's tick are in the page, as there can be very many. */
function notesPanel(drive, goTo) {
  const AROUND = 50;
  const { notes } = drive;
  if (!notes.length) return null;
  const list = h("div.notes", { tabindex: 0, role: "log", "aria-label": "The agent's text" });
  let shown;
  return {
    element: h("div.panel", {}, h("h2", {}, "The agent's text"), list),
    show(tick) {
      const end = firstWhere(notes.length, (index) => notes[index].tick > tick);
      if (end === shown) return;
      shown = end;
      fill(list, notes.slice(Math.max(end - AROUND, 0), end + AROUND).map((note) =>
        h("button", { tabindex: -1, "aria-current": note.tick === notes[end - 1]?.tick && "true", onclick: () => drive.driven && goTo(note.tick) },
          h("span.muted", {}, note.tick ? `${drive.driven ? drive.seconds(note.tick).toFixed(2) : 0} s` : "loading"), h("span", {}, note.text))));
      list.scrollTop = (list.querySelector("[aria-current]")?.offsetTop ?? 0) - list.clientHeight / 4;
    },
  };
}
