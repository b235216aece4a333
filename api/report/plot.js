// The relative error at each layer, on a logarithmic axis.
function plotErrors(layers, faultyNode) {
  const [width, height, left, top, bottom] = [1080, 260, 56, 12, 28];
  const finite = layers.map((layer) => layer.max_relative_error).filter((error) => error > 0);
  const powers = finite.map(Math.log10);
  // Exact values sit on the lowest line, and infinite errors on the highest.
  const low = Math.floor(powers.reduce((a, b) => Math.min(a, b), -7)) - 1;
  const infinite = layers.some((layer) => layer.max_relative_error === null);
  const high = Math.ceil(powers.reduce((a, b) => Math.max(a, b), -5)) + (infinite ? 1 : 0);
  const x = (i) => left + 10 + ((width - left - 24) * i) / Math.max(layers.length - 1, 1);
  const y = (power) => top + ((height - top - bottom) * (high - power)) / (high - low);
  const powerOf = (error) => (error === null ? high : error === 0 ? low : Math.log10(error));

  const plot = svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", id: "plot" });
  for (let power = low; power <= high; power += Math.ceil((high - low) / 12)) {
    const label = power === low ? "0" : power === high && infinite ? "infinite" : `1e${power}`;
    plot.append(
      svg("line", { class: "grid", x1: left, x2: width, y1: y(power), y2: y(power) }),
      svg("text", { class: "soft", x: left - 6, y: y(power) + 4, "text-anchor": "end" }, label),
    );
  }
  const points = layers.map((layer, i) => [x(i), y(powerOf(layer.max_relative_error))]);
  plot.append(svg("polyline", { class: "curve", points: points.join(" "), opacity: 0.4 }));
  layers.forEach((layer, i) => {
    const fault = layer.onnx_node === faultyNode;
    const radius = fault ? 6 : layers.length > 300 ? 1.6 : 3.5;
    const tip = [layer.onnx_node, layer.source_op, where(layer.location),
                 `relative error ${errorText(layer.max_relative_error)}`];
    plot.append(svg("circle",
                    { class: fault ? "dot fault" : "dot", cx: points[i][0], cy: points[i][1], r: radius },
                    svg("title", {}, tip.filter(Boolean).join("\n"))));
  });
  plot.append(
    svg("text", { class: "soft", x: left, y: height - 6 }, layers[0].onnx_node),
    svg("text", { class: "soft", x: width, y: height - 6, "text-anchor": "end" }, layers.at(-1).onnx_node),
  );
  return plot;
}
