// Lays out the page from the outline that it holds. Only the graph is read from the report itself.
const [report, outline] = ["report", "outline"].map((id) => JSON.parse(document.getElementById(id).textContent));
const OPEN_REMARKS = 4;

// A long name breaks between its words, if it must.
function breakable(text) {
  if (text === "") return [];
  return text.split(/(?<=[./_]|::)(?=\D)|(?<=[a-z]{4})(?=[A-Z][a-z]{4})/).flatMap((part, i) => (i > 0 ? [html("wbr", {}), part] : [part]));
}

function table({ header, rows }) {
  if (rows.length === 0) return [];
  const columns = header.map((_, i) => ({
    number: i > 0 && rows.every(({ cells }) => /^(<?[\d.e-]+(%| [kMGT]?B| of \d+)?|infinite|)$/.test(cells[i])),
    short: rows.every(({ cells }) => cells[i].length <= 12),
  }));
  const row = ({ cells, tone, share }) => html(
    "tr", share > 0 ? { class: "share", style: `--share: ${share * 100}%` } : { class: tone },
    cells.map((text, i) => html(
      "td", { class: classes(columns[i].number && "number", columns[i].short && "short",
                             tone && i === cells.length - 1 && "toned") }, breakable(text))));
  return html("table", {},
              html("tr", {}, header.map((text, i) => html("th", { class: classes(columns[i].number && "number") }, text))),
              rows.map(row));
}

function remarks({ rows }) {
  const list = (some) => html("ul", {}, some.map(({ cells, tone }) => html("li", { class: tone }, cells[0])));
  if (rows.length <= OPEN_REMARKS) return rows.length > 0 ? [list(rows)] : [];
  const rest = rows.slice(OPEN_REMARKS - 1);
  return [list(rows.slice(0, OPEN_REMARKS - 1)),
          html("details", {}, html("summary", {}, `${rest.length} more`), list(rest))];
}

function verdict() {
  const sign = { passed: "✓", not_checked: "!", differs: "✕" }[outline.tone];
  return html("section", { id: "verdict", class: outline.tone },
              html("div", {},
                   html("h2", {}, html("span", { "aria-hidden": true }, `${sign} `), outline.verdict),
                   html("p", {}, outline.reason)),
              table(outline.checks),
              outline.error ? html("pre", {}, outline.error.split("\n").map((line) => html("span", {}, line, "\n"))) : [],
              remarks(outline.remarks));
}

function highlight(section) {
  return html("section", { id: section.id },
              html("h2", {}, section.title),
              section.lead ? html("p", { class: "soft" }, section.lead) : [],
              table(section.table),
              section.plot.length > 0 ? plotLayers(section) : []);
}

// Its content is made when it first opens, which keeps the page of a large model quick.
function fold({ id, title, lead }, content, open = false) {
  const details = html("details", { id },
                       html("summary", {}, html("h2", {}, title), " ", html("span", { class: "soft" }, lead)));
  details.addEventListener("toggle", () => fill(details, {}, [content()]), { once: true });
  details.open = open;
  return details;
}

function foldedTable(section) {
  return fold(section, () => html("div", { class: "scroller", tabindex: 0, role: "group", "aria-label": section.title },
                                  table(section.table)));
}

// It starts open if it can show where a fault is.
function foldedGraph(part, index, parts) {
  const unsupported = new Set(part.unsupported.map(({ op }) => op));
  const { layers = [], divergence } = part.verification ?? {};
  const faulty = layers.find((layer) => layer.onnx_node === divergence?.onnx_node);
  const isFault = (node) => unsupported.has(node.op) || node.name === faulty?.value;
  const isLast = index === parts.length - 1;
  const owner = parts.length === 1 ? "" : isLast ? " of the decoder" : " of the encoder";
  const count = part.graph.filter((node) => !isPort(node)).length;
  return fold({ id: isLast ? "graph" : `graph-${index}`, title: `${part.opset ? "ONNX" : "Source"} graph${owner}`,
                lead: `${count} node${count === 1 ? "" : "s"}` },
              () => drawGraph(part.graph, isFault), part.graph.some(isFault));
}

document.title = `${outline.title}: ${outline.verdict}`;
document.body.append(
  html("header", {}, html("h1", {}, outline.title), html("p", { class: "soft" }, outline.facts.join(" · "))),
  html("main", {},
       verdict(),
       html("div", { id: "highlights" }, outline.highlights.map(highlight)),
       html("div", { id: "details" },
            [...report.parts, report].filter((part) => part.graph?.length > 0).map(foldedGraph),
            outline.details.map(foldedTable))));
