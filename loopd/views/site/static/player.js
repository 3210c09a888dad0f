// The camera image, and the one slider that moves everything.
"use strict";

const clipSource = (drive, clip) => dataPath(drive.row.run, `${drive.row.id}-${clip.file}`);
const secondsInto = (drive, clip, tick) => (tick - clip.first + 0.5) / drive.rate;

/** An SVG for the planned path, scaled in the same way as the video. The first line is a dark outline for the second. */
function pathOverlay(size) {
  const make = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const [overlay, picture] = [make("svg"), make("svg")]; // The inner one clips the path at the image's edges.
  overlay.setAttribute("viewBox", `0 0 ${size.join(" ")}`);
  picture.append(make("polyline"), make("polyline"));
  overlay.append(picture);
  return overlay;
}

class Camera {
  constructor(drive, goTo) {
    this.drive = drive;
    this.video = h("video", { playsinline: true, preload: "auto", "aria-label": "The agent's forward camera" });
    this.video.muted = true;
    this.video.onloadeddata = this.video.onseeked = () => this.follow();
    // On a busy machine, Chromium can draw a clip's first frame after the one that was sought.
    const checkFrame = (_, frame) => {
      const { video } = this;
      if (video.paused && !video.seeking && frame.mediaTime === 0 && this.tick > this.clip?.first + 1) video.currentTime += 0;
      video.requestVideoFrameCallback(checkFrame);
    };
    this.video.requestVideoFrameCallback?.(checkFrame);
    this.video.onerror = () => this.explain("This clip cannot be played. Is its file there, and does this browser play H.264?");
    this.gap = h("div.gap");
    this.toClip = h("button", { onclick: () => goTo(this.nearestClip().first) }, "Go to the nearest clip");
    this.path = drive.paths.camera && pathOverlay(drive.paths.camera.size);
    this.element = h("div.camera", {}, this.video, this.path, this.gap);
  }

  /** `rate` is how fast time runs, or 0 to show just this tick. */
  show(tick, rate = 0) {
    Object.assign(this, { tick, rate });
    const clip = this.drive.clipAt(tick) ?? null;
    if (clip !== this.clip) {
      this.clip = clip;
      this.gap.hidden = Boolean(clip);
      this.video.hidden = !clip;
      if (clip) this.video.src = clipSource(this.drive, clip);
      else this.explain("There is no video here. Clips cover only the seconds around each event.", this.toClip);
    }
    const points = clip && this.path ? this.drive.pathInPicture(tick).join(" ") : "";
    for (const line of this.element.querySelectorAll("polyline")) line.setAttribute("points", points);
    this.follow();
  }

  follow() {
    const { video, clip, rate } = this;
    if (!clip || !rate) video.pause();
    if (!clip || video.readyState < video.HAVE_METADATA || video.seeking) return;
    const wanted = secondsInto(this.drive, clip, this.tick);
    if (Math.abs(video.currentTime - wanted) > (rate ? 0.15 * Math.max(rate, 1) : 0.01)) video.currentTime = wanted;
    if (!rate) return;
    video.playbackRate = rate;
    // A browser may refuse to play. The seeks above then advance the video.
    if (video.paused && !video.ended) video.play().catch((error) => console.info(error));
  }

  explain(...words) {
    this.gap.hidden = false;
    fill(this.gap, words.map((part) => h("p", {}, part)));
  }

  nearestClip() {
    const gap = (clip) => Math.max(clip.first - this.tick, this.tick - clip.last);
    return this.drive.clips.reduce((best, clip) => (gap(clip) < gap(best) ? clip : best));
  }
}

/** A drive's camera and its view from above. Without clips, the view from above takes all the space. */
class Stage {
  constructor(drive, goTo, tone) {
    this.drive = drive;
    this.camera = drive.clips.length ? new Camera(drive, goTo) : null;
    this.above = new Above(drive, { tone });
    this.banner = h("div.banner");
    this.light = h("span.light");
    this.zoom = h("button.zoom", { onclick: () => this.toggleZoom() }, "Whole route");
    this.element = h("div.stage", {}, this.camera?.element, h("div.map", {}, this.above.element, this.above.legend(), this.light, this.zoom), this.banner);
  }

  toggleZoom() {
    this.above.whole = !this.above.whole;
    this.zoom.textContent = this.above.whole ? "Follow the car" : "Whole route";
    this.above.show(this.tick);
  }

  show(tick, rate) {
    this.tick = tick;
    this.camera?.show(tick, rate);
    this.above.show(tick);
    const light = this.drive.lightAt(tick);
    Object.assign(this.light, { hidden: !light, textContent: `${light} light` }).dataset.light = light;
    const now = this.drive.timed.filter(({ at }) => at.tick <= tick && tick < at.tick + 1.5 * this.drive.rate);
    fill(this.banner, now.map(({ kind, name }) => h(`span.${toneOf(kind)}`, {}, name)));
  }
}

/**
 * The slider, its marks, the plots below it, and the keys. Its `subject` has:
 * `range` as [low, high, step], `ticksPerSecond`, `position()`, `seek(position)`, `advance(ticks)` which is false at the end,
 * `show(rate)` which returns the words for the position, `tickOf(drive)`, `address()`, `stages`, `plots`,
 * `marks` as {position, number, kind, name, go, element}, `isAt(mark)`, and `spans` as [from, to].
 */
class Player {
  constructor(subject, label, signal) {
    Object.assign(this, { subject, playing: false, rate: 1 });
    const [min, max, step] = subject.range;
    const share = (this.share = (position) => (position - min) / (max - min || 1));
    const percent = (position) => `${100 * share(position)}%`;
    this.slider = h("input", { type: "range", min, max, step, "aria-label": label, oninput: () => this.seek(this.slider.valueAsNumber) });
    this.button = h("button.play", { onclick: () => this.play(!this.playing) }, "Play");
    this.clock = h("output");
    const speeds = [0.25, 0.5, 1, 2, 4, 8].map((rate) => h("option", { value: rate, selected: rate === 1 }, `${rate}×`));
    this.marks = subject.marks.toSorted((a, b) => a.position - b.position);
    this.pins = this.marks.map((mark) => h(`button.pin.${toneOf(mark.kind)}`,
      { title: mark.name, "aria-label": mark.name, onclick: () => this.goTo(mark) }, mark.number));
    this.track = h("div.track", {},
      subject.spans.map(([from, to]) => h("i", { title: "A clip", style: { left: percent(from), width: percent(min + to - from) } })),
      this.marks.map((mark) => h(`hr.${toneOf(mark.kind)}`, { style: { left: percent(mark.position) } })),
      this.slider, this.pins);
    this.element = h("div.player.panel", {},
      h("div.controls", {}, h("div", {}, this.button,
        h("select", { "aria-label": "Playback speed", onchange: ({ target }) => (this.rate = Number(target.value)) }, speeds)), this.track),
      subject.plots.map((plot) => plot.element),
      h("div.axis", {}, this.clock,
        subject.plots.some((plot) => plot.series[0].answers) && h("span", {}, "Thin lines: controls when requested. Thick: when they arrive"),
        subject.plots.some((plot) => plot.hasApplied) && h("span", {}, "Rings and dashes: the control that was applied in place of the model's")));

    for (const { area } of subject.plots) {
      area.onpointerdown = area.onpointermove = (event) => {
        const { left, width } = area.getBoundingClientRect();
        if (event.buttons === 1) this.seek(min + ((event.clientX - left) / width) * (max - min));
      };
    }
    const resized = new ResizeObserver(() => this.redraw());
    for (const element of [this.element, ...subject.stages.map((stage) => stage.element)]) resized.observe(element);
    addEventListener("theme", () => this.redraw(), { signal });
    addEventListener("keydown", (event) => this.press(event), { signal });
    addEventListener("keyup", (event) => event.key === " " && event.preventDefault(), { signal }); // otherwise Space also presses the focused button
    signal.addEventListener("abort", () => {
      resized.disconnect();
      clearTimeout(this.addressDue);
      this.playing = false;
    });
  }

  seek(position) {
    this.jump(() => this.subject.seek(clamp(position, ...this.subject.range)));
  }

  goTo(mark) {
    this.mark = mark;
    this.jump(mark.go);
    mark.element.scrollIntoView({ block: "nearest" });
  }

  /** Several marks can share a position, so the next is counted from the current one if there is any. */
  stepToMark(step) {
    const { marks, subject } = this;
    const beyond = (mark) => step * (mark.position - subject.position()) > 0;
    const next = this.mark ? marks[marks.indexOf(this.mark) + step] : step > 0 ? marks.find(beyond) : marks.findLast(beyond);
    if (next) this.goTo(next);
  }

  /** Pins that would overlap are moved apart. The line below each stays at its position. */
  spreadPins() {
    const width = this.track.clientWidth;
    const gap = Math.min((this.pins.at(-1)?.offsetWidth ?? 0) + 2, width / this.pins.length);
    let left = -gap;
    this.pins.forEach((pin, index) => {
      left = clamp(this.share(this.marks[index].position) * width, left + gap, width - gap * (this.pins.length - 1 - index));
      pin.style.left = `${left}px`;
    });
  }

  jump(move) {
    move();
    this.play(false);
  }

  play(playing) {
    const { subject } = this;
    if (playing && !subject.advance(0)) subject.seek(subject.range[0]);
    this.playing = playing;
    this.button.textContent = playing ? "Pause" : "Play";
    cancelAnimationFrame(this.frame);
    let [before, owed] = [performance.now(), 0];
    const step = (now) => {
      if (!this.playing) return;
      owed += clamp((now - before) / 1000, 0, 0.5) * subject.ticksPerSecond * this.rate;
      before = now;
      const ticks = Math.floor(owed);
      owed -= ticks;
      if (ticks && !subject.advance(ticks)) return this.play(false);
      if (ticks) this.show();
      this.frame = requestAnimationFrame(step);
    };
    this.frame = requestAnimationFrame(step);
    this.show();
    this.keepAddress();
  }

  show() {
    const position = this.subject.position();
    this.slider.value = position;
    this.mark = [this.mark, ...this.marks].find((mark) => mark && this.subject.isAt(mark));
    for (const mark of this.marks) mark.element.ariaCurrent = mark === this.mark ? "true" : null;
    this.slider.ariaValueText = this.clock.textContent = this.subject.show(this.playing ? this.rate : 0);
    for (const plot of this.subject.plots) plot.show(this.share(position), this.subject.tickOf);
    if (this.playing) this.keepAddress();
  }

  /** Browsers limit how often an address may change. */
  keepAddress() {
    const { hash } = location;
    this.addressDue ??= setTimeout(() => {
      this.addressDue = null;
      // The user may have left for another page, whose `hashchange` has not been handled yet.
      if (location.hash === hash) history.replaceState(null, "", this.subject.address());
    }, 350);
  }

  redraw() {
    for (const plot of this.subject.plots) plot.draw();
    this.spreadPins();
    this.show();
  }

  press(event) {
    const { subject } = this;
    if (isForTheBrowser(event) && !(event.key === " " && event.target.matches("select"))) return;
    const here = subject.position();
    const stride = subject.range[2] * (event.shiftKey ? 20 : 1);
    const action = {
      " ": () => this.play(!this.playing),
      ArrowLeft: () => this.seek(here - stride),
      ArrowRight: () => this.seek(here + stride),
      n: () => this.stepToMark(1),
      p: () => this.stepToMark(-1),
      z: () => subject.stages.forEach((stage) => stage.toggleZoom()),
    }[event.key];
    if (action) {
      event.preventDefault();
      action();
    }
  }
}

function isForTheBrowser(event) {
  return event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select, input[type=search]");
}
