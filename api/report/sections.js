// Lays out the page from the JSON that it holds.
const report = JSON.parse(document.getElementById("report").textContent);
const verification = report.verification;

function section(title, ...content) {
  document.body.append(html("h2", {}, title), ...content);
}

function table(title, header, rows) {
  if (rows.length === 0) return;
  const row = (tag, cells) => html("tr", {}, cells.map((cell) => html(tag, {}, cell ?? "")));
  section(title, html("table", {}, row("th", header), rows.map((cells) => row("td", cells))));
}

function list(title, items) {
  if (items.length > 0) section(title, html("ul", {}, items.map((item) => html("li", {}, item))));
}

function outcome(name) {
  return html("span", { class: name }, name.replace("_", " "));
}

function headline() {
  if (!report.ok) return ["differs", verification?.outcome === "differs" ? "The export differs from the source" : "Failed"];
  const done = report.output ? `Wrote ${report.output}. ` : "";
  if (verification?.outcome === "passed") return ["passed", `${done}Verification passed.`];
  return ["not_checked", done + (verification ? "Some of it was not checked." : "It was not verified.")];
}

const [tone, words] = headline();
document.title = `Ferry: ${report.source ?? "export"}`;
document.body.append(html("h1", {}, report.source ?? "Export"), html("strong", { class: tone }, words));
if (report.error) document.body.append(html("pre", {}, report.error));
if (report.target) document.body.append(html("p", {}, `Target: ${report.target}`));

if (report.quantization) {
  const { precision, metric, error, max_error, measured_on, device, layers } = report.quantization;
  const budget = max_error === null ? "" : ` The budget is ${max_error}.`;
  section(`What ${precision} costs`,
          html("p", {}, device === null ? "It was not measured."
            : `The ${metric} is ${error?.toPrecision(3) ?? "infinite"}, on ${measured_on}, on ${device}.${budget}`));
  if (layers.length > 0) {
    document.body.append(
      html("p", { class: "hint" }, "For each weight: the error that it alone causes, and its bits. Point at a bar for its name."),
      plotBits(layers));
  }
}

table("Backends", ["Backend", "Result"],
      report.attempts.map(({ backend, error }) => [
        backend, error === null ? `opset ${report.opset}` : error === report.error ? "the error above" : error]));
list("Warnings", report.warnings);
table("Assumptions", ["Condition", "Where"],
      report.assumptions.map(({ condition, location }) => [condition, where(location)]));
table("Inputs and outputs", ["", "Name", "Type"],
      ["input", "output"].flatMap((kind) => report[kind + "s"].map(({ name, dtype, shape }) => [
        kind, name, dtype && `${dtype}[${shape.map((size) => size ?? "?").join(", ")}]`])));
list("Declared sizes", report.sizes);
table("Unsupported operators", ["Operator", "Uses", "Where"],
      report.unsupported.map(({ op, uses }) => {
        const places = new Set(uses.map((use) => [where(use), use.code].filter(Boolean).join("\n  ")));
        return [op, String(uses.length), [...places].slice(0, 10).join("\n")];
      }));

if (verification) {
  table("Verification", ["Inputs", "Device", "Output", "Outcome", "Absolute error", "Relative error"],
        verification.trials.flatMap((trial) => trial.outputs.length === 0
          ? [[trial.inputs, trial.device, "", outcome(trial.outcome), "", ""]]
          : trial.outputs.map((output, i) => [
              i === 0 ? trial.inputs : "", i === 0 ? trial.device : "", output.name, outcome(output.outcome),
              errorText(output.max_absolute_error), errorText(output.max_relative_error)])));
  table("Branches", ["If", "Where", "Then", "Else"],
        verification.branches.map((branch) => [
          branch.name, where(branch.location),
          ...[branch.reached_then, branch.reached_else].map((reached) => (reached ? "reached" : "not reached"))]));
  list("Not checked", verification.not_checked);
  list("Notes", verification.notes);
  if (verification.layers.length > 0) {
    section("Error by layer",
            html("p", { class: "hint" }, "The largest relative error that has built up by each node. Point at a dot for its source."),
            plotErrors(verification.layers, verification.divergence?.onnx_node));
  }
}

if (report.graph.length > 0) {
  const unsupported = new Set(report.unsupported.map(({ op }) => op));
  const faulty = verification?.layers.find((layer) => layer.onnx_node === verification.divergence?.onnx_node);
  const isFault = (node) => unsupported.has(node.op) || node.name === faulty?.value;
  section(report.opset ? "The ONNX graph" : "The source graph", ...drawGraph(report.graph, isFault));
}
