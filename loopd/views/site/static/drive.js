// One attempt's data, and questions about it. Ticks count from 1.
"use strict";

const MIN_SPEED = "min_speed_infractions";

/** The first index at which `isPast` holds, or `length`. */
function firstWhere(length, isPast) {
  let [low, high] = [0, length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (isPast(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

class Drive {
  constructor(row, data) {
    Object.assign(this, data, { row });
    this.driven = this.ticks.game.length;
    // A crash's clip ends with the frame that the agent never answered.
    this.length = this.driven && Math.max(this.driven, ...this.clips.map((clip) => clip.last));
    this.timed = this.incidents.filter((incident) => incident.at);
    // Some penalties, such as for low speed, belong to the whole drive and not to one moment.
    const spread = Object.keys(row.lost).filter((kind) => !this.incidents.some((incident) => incident.kind === kind));
    this.incidents.push(...spread.map((kind) => ({ kind, name: kindName(kind), message: kind === MIN_SPEED && this.slowness, overall: true })));
  }

  /** The text for a drive without incidents. */
  get uneventful() {
    return !this.incidents.length && (this.slowness ? "No stall or crash, and no infraction except minimum speed." : "No infraction, stall or crash.");
  }

  value(column, tick) {
    return this.ticks[column][clamp(Math.round(tick), 1, this.driven) - 1];
  }

  seconds(tick) {
    return this.value("game", tick) + Math.max(Math.round(tick) - this.driven, 0) / this.rate;
  }

  tickAt(seconds) {
    return Math.min(firstWhere(this.length, (index) => this.seconds(index + 1) >= seconds - 0.011) + 1, this.length);
  }

  /** Under a latency: the index of the last answer that was `asked` for, or that `arrived`, by this tick. -1 if none. */
  lastAnswer(event, tick) {
    return firstWhere(this.answers[event].length, (index) => this.answers[event][index] > tick) - 1;
  }

  delayInWords(tick) {
    const { asked, arrived, seconds } = this.answers;
    const [due, latest] = ["arrived", "asked"].map((event) => this.lastAnswer(event, tick));
    return [
      due < 0 ? "The car brakes until the first answer arrives."
        : `The car follows the answer to tick ${asked[due]}, which arrived ${seconds[due]} s (${plural(arrived[due] - asked[due], "tick")}) late.`,
      latest > due ? ` The answer to tick ${asked[latest]} will arrive on tick ${arrived[latest]}.` : "",
    ].join("");
  }

  clipAt(tick) {
    return this.clips.find((clip) => clip.first <= tick && tick <= clip.last);
  }

  lightAt(tick) {
    return this.lights.findLast(([since]) => since <= tick)[1];
  }

  /** The agent's latest planned path, in the town. Empty if it has none. */
  pathAt(tick) {
    const { ticks, points, lasts } = this.paths;
    const latest = firstWhere(ticks.length, (index) => ticks[index] > tick) - 1;
    return latest >= 0 && tick < ticks[latest] + lasts ? points[latest] : [];
  }

  /** The latest planned path, in pixels of the agent's camera image. */
  pathInPicture(tick) {
    const { matrix, size, nearest } = this.paths.camera;
    const [x, y, yaw] = ["x", "y", "yaw"].map((column) => this.value(column, tick));
    const [cos, sin] = [Math.cos(radians(yaw)), Math.sin(radians(yaw))];
    return this.pathAt(tick).flatMap(([east, south]) => {
      const [ahead, right] = [(east - x) * cos + (south - y) * sin, (south - y) * cos - (east - x) * sin];
      const [u, v, depth] = matrix.map((row) => row[0] * ahead + row[1] * right + row[2]);
      return depth > nearest ? [[(u / depth) * size[0], (v / depth) * size[1]]] : [];
    });
  }

  /** The first incident of this kind, or else of the kind that cost most. */
  mainIncident(kind) {
    const cost = (incident) => (incident.kind === kind ? Infinity : this.row.lost[incident.kind] ?? 0);
    return this.timed.reduce((worst, incident) => (cost(incident) > cost(worst) ? incident : worst), this.timed[0]);
  }

  /** The other road users and the props, interpolated between the ticks at which they were sampled. */
  actorsAt(tick) {
    const SAMPLED_EVERY = 10;
    return this.actors.flatMap(({ id, kind, size, poses }) => {
      if (tick < poses[0][0] || tick >= poses.at(-1)[0] + SAMPLED_EVERY) return [];
      const after = Math.min(firstWhere(poses.length, (index) => poses[index][0] > tick), poses.length - 1);
      const [from, to] = [poses[Math.max(after - 1, 0)], poses[after]];
      const share = to[0] > from[0] ? Math.min((tick - from[0]) / (to[0] - from[0]), 1) : 0;
      const turn = ((((to[3] - from[3]) % 360) + 540) % 360) - 180;
      const [x, y] = [1, 2].map((axis) => from[axis] + share * (to[axis] - from[axis]));
      return [{ id, kind, size, x, y, yaw: from[3] + share * turn }];
    });
  }

  /** For each tick, the farthest that the car has come along the route, in metres. */
  get metres() {
    return (this.cachedMetres ??= this.project());
  }

  metresAt(tick) {
    return this.metres[clamp(Math.round(tick), 1, this.driven) - 1];
  }

  tickAtMetres(metres) {
    return Math.min(firstWhere(this.driven, (index) => this.metres[index] >= metres) + 1, this.length);
  }

  project() {
    const LOOK_AHEAD = 15; // metres; a route can pass one place twice
    const plan = this.plan.length > 1 ? this.plan : this.ticks.x.map((x, index) => [x, this.ticks.y[index]]);
    const starts = [0];
    for (let at = 1; at < plan.length; at++) {
      starts.push(starts[at - 1] + Math.hypot(plan[at][0] - plan[at - 1][0], plan[at][1] - plan[at - 1][1]));
    }
    let [segment, reached] = [0, 0];
    return this.ticks.x.map((x, index) => {
      let best = { gap: Infinity, segment, metres: reached };
      for (let at = segment; at < plan.length - 1 && starts[at] <= reached + LOOK_AHEAD; at++) {
        const [east, south] = [plan[at + 1][0] - plan[at][0], plan[at + 1][1] - plan[at][1]];
        const [offX, offY] = [x - plan[at][0], this.ticks.y[index] - plan[at][1]];
        const length = starts[at + 1] - starts[at];
        const share = length ? clamp((offX * east + offY * south) / length ** 2, 0, 1) : 0;
        const gap = Math.hypot(offX - share * east, offY - share * south);
        if (gap < best.gap) best = { gap, segment: at, metres: starts[at] + share * length };
      }
      segment = best.segment;
      return (reached = Math.max(reached, best.metres));
    });
  }
}
