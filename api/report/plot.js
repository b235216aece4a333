// Errors on a logarithmic axis. Each layer has an equal share of the width and a dot for each of its
// points, and a line joins the worst of each layer.
const PLOT_MARGIN = { left: 44, right: 8, top: 8, bottom: 24 };

// Exact values sit on the lowest line, and infinite ones, which JSON has as null, on the highest.
function errorAxis(errors) {
  const powers = errors.filter((error) => error > 0).map(Math.log10);
  const top = Math.ceil(powers.reduce((a, b) => Math.max(a, b), powers[0] ?? -7));
  const bottom = Math.max(Math.floor(powers.reduce((a, b) => Math.min(a, b), top - 1)), top - 10);
  const high = top + (errors.includes(null) ? 1 : 0);
  const low = bottom - (errors.includes(0) ? 1 : 0);
  const powerOf = (error) => (error === null ? high : error === 0 ? low : Math.max(Math.log10(error), bottom));
  return {
    heightOf: (error) => (powerOf(error) - low) / (high - low),
    ticks(most) {
      const step = Math.ceil((high - low) / most);
      const ticks = [];
      for (let power = low; power <= high; power += step) {
        const label = power < bottom ? "0" : power > top ? "infinite" : `1e${power}`;
        ticks.push({ label, height: (power - low) / (high - low) });
      }
      return ticks;
    },
  };
}

// The first and the last always, and between them those that have room.
function layerLabels(layers, x, room) {
  const shown = [];
  const place = (i) => {
    const { name } = layers[i];
    const short = name.match(/[^.]+\.\d+$|[^.]*$/)[0];
    const text = short.length > 20 ? "…" + short.slice(-19) : short;
    const half = text.length * 3.3;
    const at = Math.min(Math.max(x((i + 0.5) / layers.length), half), room - half);
    if (shown.every((other) => Math.abs(other.at - at) > other.half + half + 12)) shown.push({ text, half, at });
  };
  [0, layers.length - 1, ...layers.keys()].forEach(place);
  return shown;
}

function plotLayers({ plot: layers, title, caption, legend }) {
  const axis = errorAxis(layers.flatMap((layer) => layer.points.map((point) => point.error)));
  const points = layers.flatMap((layer, i) => {
    const own = layer.points.map((point, j) => ({
      ...point, across: (i + (j + 0.5) / layer.points.length) / layers.length, up: axis.heightOf(point.error) }));
    own.reduce((a, b) => (b.up > a.up ? b : a)).worst = true;
    return own;
  });
  const hint = "Point at a dot, or use the arrow keys.";
  const readout = html("p", { class: "readout soft", "aria-live": "polite" },
                       legend ? [html("span", { class: "key" }, "● "), `${legend}. `] : [], hint);
  const frame = html("div", { class: "plot", tabindex: 0, role: "group", "aria-label": `${title}. ${hint}` });
  const cursor = svg("circle", { class: "cursor", r: 0 });
  let chosen = -1;

  const choose = (index) => {
    chosen = Math.min(Math.max(index, 0), points.length - 1);
    const { x, y, label, error } = points[chosen];
    fill(cursor, { cx: x, cy: y, r: 6 }, []);
    readout.textContent = `${label}: ${errorText(error)}`;
  };
  frame.onpointermove = frame.onpointerdown = (event) => {
    const { left, top } = frame.getBoundingClientRect();
    const distance = ({ x, y }) => Math.hypot(x + left - event.clientX, y + top - event.clientY);
    choose(points.reduce((best, point, i) => (distance(point) < distance(points[best]) ? i : best), 0));
  };
  frame.onkeydown = (event) => {
    const next = { ArrowLeft: chosen - 1, ArrowRight: chosen + 1, Home: 0, End: Infinity }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    choose(next);
  };

  // It is drawn at its real size, so that text stays legible on a narrow screen.
  const redraw = () => {
    const [width, height, { left, right, top, bottom }] = [frame.clientWidth, frame.clientHeight, PLOT_MARGIN];
    const x = (across) => left + (width - left - right) * across;
    const y = (up) => top + (height - top - bottom) * (1 - up);
    for (const point of points) Object.assign(point, { x: x(point.across), y: y(point.up) });
    const dot = ({ x, y, worst, marked }) => svg("circle", {
      class: classes("dot", worst && "worst", marked && "marked"), cx: x, cy: y,
      r: points.length < 60 ? 3 : worst && layers.length < 60 ? 2.2 : 1.4 });
    frame.replaceChildren(svg(
      "svg", { width, height, "aria-hidden": true },
      axis.ticks(Math.floor(height / 30)).flatMap((tick) => [
        svg("line", { class: "grid", x1: x(0), x2: x(1), y1: y(tick.height), y2: y(tick.height) }),
        svg("text", { class: "soft", x: left - 4, y: y(tick.height) + 4, "text-anchor": "end" }, tick.label)]),
      layerLabels(layers, x, width).map(({ text, at }) =>
        svg("text", { class: "soft", x: at, y: height - 6, "text-anchor": "middle" }, text)),
      svg("polyline", { class: "curve", points: points.filter((p) => p.worst).map((p) => `${p.x},${p.y}`).join(" ") }),
      points.filter((point) => !point.marked).map(dot), points.filter((point) => point.marked).map(dot), cursor));
    if (chosen >= 0) choose(chosen);
  };
  new ResizeObserver(redraw).observe(frame);
  return [...(caption ? [html("p", { class: "soft" }, caption)] : []), frame, readout];
}
