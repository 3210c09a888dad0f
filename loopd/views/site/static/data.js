// Loading data, addresses, and making elements. Text only ever enters the page as text nodes.
"use strict";

const received = new Map();
const loading = new Map();
const MOST_LOADED = 200;

/** Each data file calls this. */
function receive(name, data) {
  received.set(name, data);
}

/** The overview, with each attempt's agent, run and route looked up. */
function readOverview() {
  const site = received.get("overview");
  for (const row of site.attempts) {
    row.agent = site.agents[row.agent];
    row.run = row.agent.run;
    row.planned = site.runs[row.run].routes[row.route];
    row.counted = "score" in row;
  }
  return site;
}

const dataPath = (row, rest) => `data/${encodeURIComponent(row.run)}/${row.id}${rest}`;

/** A promise of the attempt's `Drive`. */
function loadDrive(row) {
  const name = `${row.run}/${row.id}`;
  if (!loading.has(name)) {
    const script = h("script", { src: `${dataPath(row, ".js")}?${site.runs[row.run].utc}` });
    const ran = new Promise((resolve) => (script.onload = script.onerror = resolve));
    loading.set(name, ran.then(() => {
      const data = received.get(name);
      received.delete(name);
      script.remove();
      if (!data) throw new Error(`The data of attempt ${row.id} is missing. Copy the whole folder, or run loopd show again.`);
      return new Drive(row, data);
    }));
    document.head.append(script);
    if (loading.size > MOST_LOADED) loading.delete(loading.keys().next().value);
  }
  return loading.get(name);
}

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

const attemptAddress = (row, more) => address("attempt", { run: row.run, id: row.id, ...more });
const pairAddress = (a, b, more) => address("pair", { a: `${a.run}/${a.id}`, b: `${b.run}/${b.id}`, ...more });
const findAgent = (name) => site.agents.find((agent) => agent.key === name) || site.agents.find((agent) => agent.name === name);
const findAttempt = (run, id) => site.attempts.find((row) => row.run === run && row.id === Number(id));
const triesOf = (agent, route, seed) => site.attempts.filter((row) => row.agent === agent && row.route === route && row.seed === seed);
const decisive = (tries) => tries.find((row) => row.counted) || tries.at(-1);

const kindName = (kind) => site.kinds[kind] ?? kind;
const plural = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const routeName = (row) => `Route ${row.route}${site.runs[row.run].seeds > 1 ? `, seed ${row.seed}` : ""}`;

function scenarioName({ scenarios }) {
  return scenarios.length > 2 ? plural(scenarios.length, "scenario type") : scenarios.join(", ");
}

/** The name of the colour that a kind of failure has everywhere. */
function toneOf(kind) {
  if (kind.startsWith("collisions")) return "collision";
  if (["red_light", "stop_infraction", "yield_emergency_vehicle_infractions", "outside_route_lanes"].includes(kind)) return "rule";
  if (["foreign", "void", "infra_fault", "agent_fault"].includes(kind)) return "fault";
  return "progress";
}

/** An attempt's kinds of failure, the costliest first. */
function kindChips({ kinds, lost }) {
  const inOrder = Object.keys({ ...kinds, ...lost }).sort((a, b) => (lost[b] ?? 0) - (lost[a] ?? 0));
  return h("div.chips", {}, inOrder.map((kind) => h(`span.chip.${toneOf(kind)}`, {}, kindName(kind), kinds[kind] > 1 && ` ×${kinds[kind]}`)));
}

function scoreBadge(row) {
  if (!row.counted) return h("span.score.none", {}, row.outcome === "running" ? "running" : "not counted");
  return h(`span.score.${row.success ? "good" : row.score < 50 ? "bad" : "warn"}`, { title: "Driving score" }, row.score.toFixed(1));
}

function choice(label, value, options, onchange) {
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
