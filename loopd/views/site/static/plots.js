// Plots that share their axis with the slider. A series is {drive, column, tone, along, answers}; `along(tick)` runs from 0 to 1.
// Under a latency, `answers` has the model's answers, which are also drawn at the ticks that they were asked on.
"use strict";

class Plot {
  constructor(label, [low, high], series, digits = 2) {
    Object.assign(this, { low, high, series, digits });
    this.hasApplied = series.some(({ drive, column }) => drive.applied[column]);
    this.instead = h("small");
    this.readings = series.map(({ tone }) => h("b", { style: { color: `var(--${tone})` } }));
    this.canvas = h("canvas", { role: "img", "aria-label": `A plot of ${label}` });
    this.cursor = h("div.cursor");
    this.area = h("div.area", {}, this.canvas, this.cursor);
    this.element = h("div.plot", {}, h("div.label", {}, label, h("span", {}, this.readings), this.instead), this.area);
  }

  draw() {
    const { context, width, height } = freshContext(this.canvas);
    const level = (value) => height - 3 - ((value - this.low) / (this.high - this.low)) * (height - 6);
    context.strokeStyle = ink.line;
    context.stroke(polyline([[0, level(0)], [width, level(0)]]));
    for (const { drive, column, tone, along, answers } of this.series) {
      const points = drive.ticks[column].map((value, index) => [along(index + 1) * width, level(value)]);
      Object.assign(context, { strokeStyle: ink[tone], fillStyle: ink[tone], lineWidth: 1.5, globalAlpha: 0.1 });
      context.fill(polyline([[points[0][0], level(0)], ...points, [points.at(-1)[0], level(0)]]));
      context.globalAlpha = 1;
      context.stroke(polyline(points));
      this.drawApplied(context, drive.applied[column] ?? [], (value, index) => [points[index][0], level(value)]);
      if (answers?.[column]) this.drawAnswers(context, answers[column].map((value, index) => [along(answers.asked[index]) * width, level(value)]));
    }
  }

  /** A thin line, with a dot for each answer if the dots fit. */
  drawAnswers(context, points) {
    Object.assign(context, { lineWidth: 1, globalAlpha: 0.55 });
    context.stroke(polyline(points));
    if (4 * points.length < context.canvas.clientWidth) for (const [x, y] of points) context.fillRect(x - 1.5, y - 1.5, 3, 3);
    context.globalAlpha = 1;
  }

  /** A dashed line wherever the applied control differs from the model's. A ring marks each start, as it may last only one tick. */
  drawApplied(context, values, place) {
    const [line, rings] = [new Path2D(), new Path2D()];
    values.forEach((value, index) => {
      if (value === null) return;
      const [x, y] = place(value, index);
      if (values[index - 1] != null) return line.lineTo(x, y);
      line.moveTo(x, y);
      rings.moveTo(x + 3, y);
      rings.arc(x, y, 3, 0, 2 * Math.PI);
    });
    context.stroke(rings);
    context.setLineDash([3, 4]);
    context.stroke(line);
    context.setLineDash([]);
  }

  /** `tickOf` gives each drive's tick. */
  show(share, tickOf) {
    this.cursor.style.left = `${100 * share}%`;
    this.series.forEach(({ drive, column }, index) => {
      this.readings[index].textContent = drive.value(column, tickOf(drive)).toFixed(this.digits);
    });
    const applied = this.series.flatMap(({ drive, column, tone }) => {
      const value = drive.applied[column]?.[Math.min(tickOf(drive), drive.driven) - 1];
      return value == null ? [] : [" ", h("b", { style: { color: `var(--${tone})` } }, value.toFixed(this.digits))];
    });
    const answered = this.series.flatMap(({ drive, column, tone, answers }) => {
      const value = answers?.[column]?.[drive.lastAnswer("asked", tickOf(drive))];
      return value == null ? [] : [" ", h("b", { style: { color: `var(--${tone})` } }, value.toFixed(this.digits))];
    });
    fill(this.instead, applied.length > 0 ? ["applied", applied] : answered.length > 0 && ["answer", answered]);
  }
}

const topSpeed = (drives) => drives.flatMap((drive) => drive.ticks.speed).reduce((top, speed) => Math.max(top, speed), 1);
