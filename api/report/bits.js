// For each weight, a bar of the error that it alone causes, on a logarithmic axis, over one of its bits.
function plotBits(layers) {
  const [width, left, top, errorsEnd, bitsStart, bitsEnd, height] = [1080, 56, 12, 190, 210, 274, 300];
  const powers = layers.map((layer) => layer.error).filter((error) => error > 0).map(Math.log10);
  const high = powers.length > 0 ? Math.ceil(powers.reduce((a, b) => Math.max(a, b))) : 0;
  const low = Math.max(Math.floor(powers.reduce((a, b) => Math.min(a, b), high - 1)), high - 7);
  const y = (power) => top + ((errorsEnd - top) * (high - Math.max(power, low))) / (high - low);
  const yOfBits = (bits) => bitsEnd - ((bitsEnd - bitsStart) * (Math.log2(bits) - 1)) / 4;
  const step = (width - left) / layers.length;

  const plot = svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", id: "bits" });
  const rule = (at, label) => plot.append(
    svg("line", { class: "grid", x1: left, x2: width, y1: at, y2: at }),
    svg("text", { class: "soft", x: left - 6, y: at + 4, "text-anchor": "end" }, label));
  for (let power = low; power <= high; ++power) rule(y(power), `1e${power}`);
  for (const bits of [4, 8, 16, 32]) rule(yOfBits(bits), `${bits} bits`);
  layers.forEach((layer, i) => {
    const bar = (from, to, name) => svg("rect", {
      class: name, x: left + (i + 0.1) * step, width: Math.min(0.8 * step, 60), y: from, height: to - from });
    const tip = [layer.name, `${layer.bits} bits, ${layer.activations} activations, ${layer.bytes} bytes`,
                 `error alone ${errorText(layer.error)}`];
    plot.append(svg("g", {},
                    svg("title", {}, tip.join("\n")),
                    bar(y(layer.error === null ? high : Math.log10(layer.error)), errorsEnd, "dot"),
                    bar(yOfBits(layer.bits), bitsEnd, "soft")));
  });
  plot.append(
    svg("text", { class: "soft", x: left, y: height - 6 }, layers[0].name),
    svg("text", { class: "soft", x: width, y: height - 6, "text-anchor": "end" }, layers.at(-1).name),
  );
  return plot;
}
