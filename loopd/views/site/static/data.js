// Loading data, addresses, and making elements. Text only ever enters the page as text nodes.
"use strict";

const received = new Map();
const loading = new Map();
const MOST_LOADED = 200;

/** Each data file calls this. */
function receive(name, data) {
  received.set(name, data);
}

/**
 * The overview, with its indexes looked up. Each of its `rows` is a card: an attempt, or a task that has no result.
 * Among a task's rows, only the row with `decides` set has the task's score and lost points.
 */
function readOverview() {
  const site = received.get("overview");
  for (const task of site.tasks) {
    const agent = site.agents[task.agent];
    Object.assign(task, { agent, run: agent.run, planned: site.runs[agent.run].routes[task.route], tries: [] });
  }
  site.byId = new Map();
  for (const row of site.attempts) {
    const task = site.tasks[row.task];
    const { agent, run, route, seed, planned, score, success, lost } = task;
    Object.assign(row, { task, agent, run, route, seed, planned, lost: {} }, !row.whyNot && { decides: true, score, success, lost });
    task.tries.push(row);
    site.byId.set(`${run}/${row.id}`, row);
  }
  const withoutResult = site.tasks.filter((task) => task.reason && task.tries.at(-1)?.outcome !== "running");
  site.rows = [...site.attempts, ...withoutResult.map((task) => ({ ...task, task, decides: task.known, tags: [], whyNot: task.reason }))];
  return site;
}

const dataPath = (run, file) => `data/${encodeURIComponent(run)}/${file}`;

/** Load a data file. Returns a promise of `make(data)`. */
function load(run, file, make) {
  const name = `${run}/${file}`;
  if (!loading.has(name)) {
    const script = h("script", { src: `${dataPath(run, file)}.js?${site.runs[run].utc}` });
    const ran = new Promise((resolve) => (script.onload = script.onerror = resolve));
    loading.set(name, ran.then(() => {
      const data = received.get(name);
      received.delete(name);
      script.remove();
      if (!data) throw new Error(`The file ${dataPath(run, file)}.js is missing. Copy the whole folder, or run loopd show again.`);
      return make(data);
    }));
    document.head.append(script);
    if (loading.size > MOST_LOADED) loading.delete(loading.keys().next().value);
  }
  return loading.get(name);
}

const loadDrive = (row) => load(row.run, row.id, (data) => new Drive(row, data));

/** A promise of this agent's pairs with each other agent, by that agent's key. */
const loadPairs = (agent) => load(agent.run, `pairs-${site.agents.indexOf(agent)}`, (data) => data);

/** An element. `h("a.card", {href}, "text")`; attributes that begin with "on" are listeners. */
function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, ...children);
}

function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

function address(page, values = {}) {
  const query = String(new URLSearchParams(Object.entries(values).filter(([, value]) => value !== "" && value != null)));
  return `#/${page}${query && "?"}${query}`;
}

const taskAddress = ({ agent, route, seed }) => address("attempt", { agent: agent.key, route, seed });
const attemptAddress = (row, more) => (row.id ? address("attempt", { run: row.run, id: row.id, ...more }) : taskAddress(row));
const pairAddress = (a, b, more) => address("pair", { a: `${a.run}/${a.id}`, b: `${b.run}/${b.id}`, ...more });
const findAgent = (name) => site.agents.find((agent) => agent.key === name) || site.agents.find((agent) => agent.name === name);
const findAttempt = (run, id) => site.byId.get(`${run}/${id}`);

function requireAgent(name) {
  const agent = findAgent(name);
  if (!agent) throw new Error(`This site has no agent “${name}”. It has ${site.agents.map((one) => one.name).join(", ")}.`);
  return agent;
}

const kindName = (kind) => site.kinds[kind] ?? kind;
const plural = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const routeName = (row) => `Route ${row.route}${site.runs[row.run].seeds > 1 ? `, seed ${row.seed}` : ""}`;

const agentName = (agent) => h("span.name", { title: agent.name }, agent.short);

function placeName({ planned: { town, scenarios } }) {
  return [town, scenarios.length > 2 ? plural(scenarios.length, "scenario type") : scenarios.join(", ")].filter(Boolean).join(" · ");
}

/** The name of the colour that a kind of failure has everywhere. */
function toneOf(kind) {
  if (kind.startsWith("collisions")) return "collision";
  if (["red_light", "stop_infraction", "yield_emergency_vehicle_infractions", "outside_route_lanes"].includes(kind)) return "rule";
  if (["speed", "police_stop_violations"].includes(kind) || kind.endsWith("_ethics_infraction")) return "rule";
  if (["foreign", "void", "infra_fault", "agent_fault", "skipped", "no_result"].includes(kind)) return "fault";
  return "progress";
}

/** An attempt's kinds of failure, the costliest first. */
function kindChips({ kinds, lost, tags }) {
  const inOrder = Object.keys({ ...kinds, ...lost }).sort((a, b) => (lost[b] ?? 0) - (lost[a] ?? 0));
  return h("div.chips", {},
    inOrder.map((kind) => h(`span.chip.${toneOf(kind)}`, {}, kindName(kind), kinds[kind] > 1 && ` ×${kinds[kind]}`)),
    tags.map((tag) => h("span.chip.none", {}, tag)));
}

function scoreBadge(row) {
  if (!row.id) return h(`span.score.${row.decides ? "bad" : "none"}`, {}, row.decides ? "scores 0" : "no result");
  if (!row.decides) return h("span.score.none", {}, row.outcome === "running" ? "running" : "not counted");
  return h(`span.score.${row.success ? "good" : row.score < 50 ? "bad" : "warn"}`, { title: "Driving score" }, row.score.toFixed(1));
}

function choice(label, value, options, onchange) {
  if (!options.some(([key]) => key === value)) options = [...options, [value, value]];
  const select = h("select", { name: label, onchange: () => onchange(select.value) },
    options.map(([key, text]) => h("option", { value: key, selected: key === value }, text)));
  return h("label.choice", {}, h("span", {}, label), select);
}

/** The stylesheet's colours, for canvases. */
const ink = new Proxy({}, {
  get(known, name) {
    const key = `${document.documentElement.dataset.theme} ${name}`;
    if (!known[key]) {
      const probe = document.body.appendChild(h("i", { style: { color: `var(--${name})` } }));
      known[key] = getComputedStyle(probe).color;
      probe.remove();
    }
    return known[key];
  },
});

/** A cleared canvas's context, in CSS pixels and as sharp as the screen. */
function freshContext(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.lineJoin = context.lineCap = "round";
  return { context, width, height };
}
