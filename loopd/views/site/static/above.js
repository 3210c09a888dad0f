// The view from above. CARLA's y points down the screen, and its yaw turns clockwise, as a canvas's do.
"use strict";

const CAR = [2.45, 1.0]; // half its length and width, in metres
const KINDS = { vehicle: "vehicle", walker: "pedestrian", prop: "prop" };
const radians = (degrees) => (degrees * Math.PI) / 180;

function polyline(points, path = new Path2D()) {
  points.forEach(([x, y], index) => (index ? path.lineTo(x, y) : path.moveTo(x, y)));
  return path;
}

class Above {
  constructor(drive, { metres = 56, tone = "accent" } = {}) {
    Object.assign(this, { drive, metres, tone, whole: false });
    this.element = h("canvas.above", { role: "img" });
    this.route = polyline(drive.plan);
    this.trail = drive.ticks.x.map((x, index) => [x, drive.ticks.y[index]]);
    this.lanes = drive.lanes.map(({ kind, left, right }) => ({
      kind,
      near: left[0],
      area: polyline([...left, ...right.toReversed(), left[0]]),
      edges: polyline(right, polyline(left)),
    }));
  }

  show(tick) {
    const { context, width, height } = freshContext(this.element);
    if (!width || !this.drive.driven) return;
    const [x, y, yaw] = ["x", "y", "yaw"].map((column) => this.drive.value(column, tick));
    const scale = this.whole ? this.frameRoute(context, width, height) : this.frameCar(context, width, height, x, y, yaw);
    const stroke = (path, colour, pixels, alpha = 1) => {
      Object.assign(context, { strokeStyle: colour, lineWidth: pixels / scale, globalAlpha: alpha });
      context.stroke(path);
      context.globalAlpha = 1;
    };
    const reach = this.whole ? Infinity : Math.hypot(width, height) / scale + 50;
    const lanes = this.lanes.filter(({ near }) => Math.hypot(near[0] - x, near[1] - y) < reach);
    for (const kind of ["sidewalk", "shoulder", "junction", "driving"]) {
      context.fillStyle = ink[kind === "junction" ? "driving" : kind];
      for (const lane of lanes.filter((one) => one.kind === kind)) {
        context.fill(lane.area);
        stroke(lane.area, context.fillStyle, 1.5); // closes the seams between pieces
      }
    }
    for (const lane of lanes) if (lane.kind === "driving") stroke(lane.edges, ink.marking, 1);
    stroke(this.route, ink[this.tone], Math.max(1.5 * scale, 4), 0.22);
    stroke(polyline(this.trail.slice(0, tick)), ink[this.tone], 2);

    // The smaller a body, the later it is drawn, so that the ego vehicle cannot hide a pedestrian that it hits.
    const actors = this.drive.actorsAt(tick);
    const area = ({ size }) => size[0] * size[1];
    for (const actor of [...actors, { kind: "ego", x, y, yaw, size: CAR }].sort((a, b) => area(b) - area(a))) this.body(context, actor, scale);
    const planned = this.drive.pathAt(tick);
    stroke(polyline(planned), ink.panel, 5);
    stroke(polyline(planned), ink.planned, 3);

    const transform = context.getTransform();
    const toScreen = (place) => {
      const point = transform.transformPoint({ x: place.x, y: place.y });
      return [point.x / devicePixelRatio, point.y / devicePixelRatio];
    };
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    this.markIncidents(context, toScreen);
    const named = actors.filter(({ id }) => this.drive.named.includes(id));
    this.nameActors(context, toScreen, named);
    this.element.ariaLabel = ["The view from above", ...(planned.length ? ["a planned path"] : []), ...named.map(({ id }) => `actor ${id}`)].join(", ");
    this.scaleBar(context, height, scale);
  }

  /** The legend lists only what appears in this drive. */
  legend() {
    const { actors, hit } = this.drive;
    const kinds = new Set(actors.map(({ kind }) => kind));
    const entries = [[this.tone, "ego"], ...Object.entries(KINDS).filter(([kind]) => kinds.has(kind))];
    if (this.drive.paths.ticks.length) entries.push(["planned", "planned path"]);
    return h("div.legend", {},
      entries.map(([tone, name]) => h("span", {}, h("i", { style: { background: `var(--${tone})` } }), name)),
      actors.some(({ id }) => hit.includes(id)) && h("span", {}, h("i.hit"), "is hit"));
  }

  /** The car points up, as its camera does. Returns the pixels in a metre. */
  frameCar(context, width, height, x, y, yaw) {
    const scale = height / this.metres;
    context.translate(width / 2, height * 0.62);
    context.scale(scale, scale);
    context.rotate(-radians(yaw + 90));
    context.translate(-x, -y);
    return scale;
  }

  frameRoute(context, width, height) {
    const points = [...this.drive.plan, ...this.trail];
    const [[west, east], [north, south]] = [0, 1].map((axis) =>
      points.reduce(([low, high], point) => [Math.min(low, point[axis]), Math.max(high, point[axis])], [Infinity, -Infinity]));
    const scale = 0.85 * Math.min(width / (east - west + 20), height / (south - north + 20));
    context.translate(width / 2, height / 2);
    context.scale(scale, scale);
    context.translate(-(west + east) / 2, -(north + south) / 2);
    return scale;
  }

  body(context, { id, kind, x, y, yaw, size }, scale) {
    const [long, wide] = size.map((half) => Math.max(half, (kind === "walker" ? 4 : 3) / scale));
    context.save();
    context.translate(x, y);
    context.rotate(radians(yaw));
    const isHit = this.drive.hit.includes(id);
    context.fillStyle = ink[kind === "ego" ? this.tone : kind];
    Object.assign(context, { strokeStyle: isHit ? ink.collision : ink.panel, lineWidth: (isHit ? 5 : 1.5) / scale });
    context.beginPath();
    context.roundRect(-long, -wide, 2 * long, 2 * wide, Math.min(wide, { walker: 9, prop: 0 }[kind] ?? 0.5));
    context.stroke();
    context.fill();
    if (kind !== "prop" && size[0] > 1.5) {
      context.fillStyle = "#ffffffa0"; // the windscreen shows which way it faces
      context.fillRect(0.22 * long, -0.75 * wide, 0.26 * long, 1.5 * wide);
    }
    context.restore();
  }

  /** Each incident gets a numbered pin, drawn to the right of its place so that the place stays visible. */
  markIncidents(context, toScreen) {
    Object.assign(context, { font: "700 11px system-ui", textAlign: "center", textBaseline: "middle", lineWidth: 1.5 });
    const pins = [];
    this.drive.timed.forEach(({ kind, at }, index) => {
      const [x, y] = toScreen(at);
      let pin = x + 30;
      while (pins.some(([otherX, otherY]) => Math.hypot(otherX - pin, otherY - y) < 19)) pin += 20;
      pins.push([pin, y]);
      context.strokeStyle = context.fillStyle = ink[toneOf(kind)];
      if (pin === x + 30) context.stroke(polyline([[x, y], [pin, y]]));
      for (const [centre, radius] of [[x, 2.5], [pin, 9]]) {
        context.beginPath();
        context.arc(centre, y, radius, 0, 2 * Math.PI);
        context.fill();
      }
      context.fillStyle = ink.panel;
      context.fillText(index + 1, pin, y + 0.5);
    });
  }

  /** Label the actors that a stall names with their ids. The labels go on the left, because the pins are on the right. */
  nameActors(context, toScreen, actors) {
    Object.assign(context, { font: "600 11px system-ui", textAlign: "right", lineWidth: 1, strokeStyle: ink.text });
    let above = -Infinity;
    for (const [[x, y], id] of actors.map((actor) => [toScreen(actor), actor.id]).sort(([a], [b]) => a[1] - b[1])) {
      const [text, level] = [`actor ${id}`, (above = Math.max(y, above + 17))];
      const { width } = context.measureText(text);
      context.stroke(polyline([[x, y], [x - 20, level]]));
      context.fillStyle = ink.panel;
      context.fillRect(x - 26 - width, level - 8, width + 6, 16);
      context.fillStyle = ink.text;
      context.fillText(text, x - 23, level);
    }
  }

  scaleBar(context, height, scale) {
    const metres = [5, 10, 20, 50, 100, 200, 500, 1000].find((length) => length * scale > 36) ?? 5000;
    Object.assign(context, { font: "11px system-ui", textAlign: "left", fillStyle: ink.muted, strokeStyle: ink.muted });
    context.stroke(polyline([[10, height - 12], [10 + metres * scale, height - 12]]));
    context.fillText(`${metres} m`, 16 + metres * scale, height - 12);
  }
}
