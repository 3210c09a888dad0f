// Plots that share their axis with the slider. A series is {drive, column, tone, along}; `along(tick)` runs from 0 to 1.
"use strict";

class Plot {
  constructor(label, [low, high], series, digits = 2) {
    Object.assign(this, { low, high, series, digits });
    this.readings = series.map(({ tone }) => h("b", { style: { color: `var(--${tone})` } }));
    this.canvas = h("canvas", { role: "img", "aria-label": `A plot of ${label}` });
    this.cursor = h("div.cursor");
    this.area = h("div.area", {}, this.canvas, this.cursor);
    this.element = h("div.plot", {}, h("div.label", {}, label, h("span", {}, this.readings)), this.area);
  }

  draw() {
    const { context, width, height } = freshContext(this.canvas);
    const level = (value) => height - 3 - ((value - this.low) / (this.high - this.low)) * (height - 6);
    context.strokeStyle = ink.line;
    context.stroke(polyline([[0, level(0)], [width, level(0)]]));
    for (const { drive, column, tone, along } of this.series) {
      const points = drive.ticks[column].map((value, index) => [along(index + 1) * width, level(value)]);
      Object.assign(context, { strokeStyle: ink[tone], fillStyle: ink[tone], lineWidth: 1.5, globalAlpha: 0.1 });
      context.fill(polyline([[points[0][0], level(0)], ...points, [points.at(-1)[0], level(0)]]));
      context.globalAlpha = 1;
      context.stroke(polyline(points));
    }
  }

  /** `tickOf` gives each drive's tick. */
  show(share, tickOf) {
    this.cursor.style.left = `${100 * share}%`;
    this.series.forEach(({ drive, column }, index) => {
      this.readings[index].textContent = drive.value(column, tickOf(drive)).toFixed(this.digits);
    });
  }
}

const topSpeed = (drives) => drives.flatMap((drive) => drive.ticks.speed).reduce((top, speed) => Math.max(top, speed), 1);
