// Draws the graph with each module as a box that opens and closes. Only what is
// open is laid out, so the size of the model does not matter.
const MAX_CHILDREN = 60;
const [BOX_HEIGHT, GAP, PADDING, HEADER] = [36, 20, 14, 24];

const MAX_LOOSE_PORTS = 4;

function isPort(node) {
  return node?.op === "input" || node?.op === "output";
}

// A module is a run of nodes with one path. Two calls of it are two boxes, which
// keeps every edge pointing down.
function groupByModule(nodes, isFault) {
  const root = { children: [], open: true };
  const stack = [root];
  // A cache has dozens of inputs and outputs, which would make the drawing as many boxes wide.
  const crowded = ["input", "output"].filter((op) => nodes.filter((node) => node.op === op).length > MAX_LOOSE_PORTS);
  const leaves = nodes.map((node, index) => {
    const path = crowded.includes(node.op) ? [`${node.op}s`] : node.location.module?.split(".") ?? [];
    // Size arithmetic has no module, and stays with the nodes around it.
    if (node.location.module || node.location.file || isPort(node) || isPort(nodes[index - 1])) {
      let depth = 0;
      while (depth < path.length && stack[depth + 1]?.label === path[depth]) depth++;
      stack.length = depth + 1;
      for (const label of path.slice(depth, 32)) {
        const group = { label, children: [] };
        stack.at(-1).children.push(group);
        stack.push(group);
      }
    }
    const leaf = { node, count: 1, fault: isFault(node) };
    stack.at(-1).children.push(leaf);
    return leaf;
  });
  tidy(root, true);
  return { root, leaves };
}

// Joins modules that hold only one other, and splits long runs into parts.
function tidy(group, isRoot) {
  while (!isRoot && group.children.length === 1 && group.children[0].children) {
    group.label += "." + group.children[0].label;
    group.children = group.children[0].children;
  }
  if (group.children.length > MAX_CHILDREN) {
    const size = Math.max(20, Math.ceil(group.children.length / MAX_CHILDREN));
    const parts = [];
    for (let i = 0; i < group.children.length; i += size) {
      const children = group.children.slice(i, i + size);
      parts.push({ label: `part ${parts.length + 1}`, children });
    }
    group.children = parts;
  }
  group.children.forEach((child, index) => {
    Object.assign(child, { parent: group, index, sources: new Set() });
    if (child.children) tidy(child, false);
  });
  group.count = group.children.reduce((sum, child) => sum + child.count, 0);
  group.fault = group.children.some((child) => child.fault);
  // The way to a fault starts open, and so does a module that is nearly the whole.
  group.open ||= group.fault;
  for (const child of group.children) {
    if (child.children && isRoot && child.count > 0.6 * group.count) child.open = true;
  }
}

// An edge joins the two boxes that hold its ends within one module.
function connect(leaves) {
  const ancestors = (item) => (item.parent ? [...ancestors(item.parent), item] : []);
  const chains = leaves.map(ancestors);
  leaves.forEach((leaf, reader) => {
    for (const read of leaf.node.reads) {
      const depth = chains[reader].findIndex((item, i) => item !== chains[read][i]);
      chains[reader][depth].sources.add(chains[read][depth]);
    }
  });
}

function linesOf(item) {
  const cut = (text) => (text.length > 40 ? text.slice(0, 39) + "…" : text);
  const brief = (op) => cut(op.replace("com.microsoft::", ""));
  if (item.children) {
    const only = item.count === 1 && item.children[0].node?.op;
    return [cut(`${item.open ? "▾" : "▸"} ${item.label}`), only ? brief(only) : `${item.count} nodes`];
  }
  return [isPort(item.node) ? cut(item.node.name) : brief(item.node.op), cut(item.node.type ?? "")];
}

// Sets the size of `item`, and the places of its children within it.
function layOut(item) {
  const label = item.parent ? linesOf(item) : [""];
  item.width = Math.max(...label.map((line) => line.length)) * 6.6 + 24;
  item.height = BOX_HEIGHT;
  if (!item.children || !item.open) return;
  const rows = [];
  for (const child of item.children) {
    layOut(child);
    child.row = Math.max(-1, ...[...child.sources].map((source) => source.row)) + 1;
    // A box that is fed from outside follows the one before it.
    if (child.sources.size === 0 && child.index > 0) child.row = item.children[child.index - 1].row;
    (rows[child.row] ??= []).push(child);
  }
  const widthOf = (row) => row.reduce((sum, child) => sum + child.width + GAP, -GAP);
  // The margin leaves room for the edges that skip rows.
  item.width = Math.max(item.width, ...rows.map(widthOf)) + 2 * PADDING + 60;
  let y = item.parent ? HEADER + 4 : PADDING;
  for (const row of rows) {
    const pull = (child) =>
      [...child.sources].reduce((sum, source) => sum + source.x + source.width / 2, 0) /
        child.sources.size || item.width;
    row.sort((a, b) => pull(a) - pull(b));
    let x = (item.width - widthOf(row)) / 2;
    for (const child of row) {
      Object.assign(child, { x, y });
      x += child.width + GAP;
    }
    y += Math.max(...row.map((child) => child.height)) + GAP;
  }
  item.height = y - GAP + PADDING;
}

function edgePath(from, to, width) {
  const [x1, y1] = [from.x + from.width / 2, from.y + from.height];
  const [x2, y2] = [to.x + to.width / 2, to.y];
  if (to.row - from.row === 1) return `M${x1} ${y1}C${x1} ${y2 - GAP / 2} ${x2} ${y2 - GAP / 2} ${x2} ${y2}`;
  const inset = 8 + 6 * (from.index % 5);
  const side = x1 + x2 < width - 1 ? inset : width - inset;
  const turn = GAP / 2;
  return `M${x1} ${y1}Q${x1} ${y1 + turn} ${x1 + Math.sign(side - x1) * turn} ${y1 + turn}H${side}` +
         `V${y2 - turn}H${x2 + Math.sign(side - x2) * turn}Q${x2} ${y2 - turn} ${x2} ${y2}`;
}

function draw(item, onChoose) {
  const group = svg("g", { transform: `translate(${item.x ?? 0} ${item.y ?? 0})` });
  const open = item.children && item.open;
  if (item.parent) {
    const port = isPort(item.node);
    item.element = svg("rect", {
      class: classes("box", item.children && "module", open && "open", port && "port", item.fault && "fault"),
      width: item.width, height: item.height, rx: port ? 18 : 5,
      tabindex: 0, role: "button", "aria-label": item.label ?? linesOf(item).join(" "),
      ...(item.children && { "aria-expanded": Boolean(open) }),
    });
    item.element.onclick = () => onChoose(item);
    item.element.onkeydown = (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      onChoose(item);
    };
    const [title, subtitle] = linesOf(item);
    const place = open ? { x: 8 } : { x: item.width / 2, "text-anchor": "middle" };
    group.append(item.element, svg("text", { ...place, y: open || subtitle ? 15 : 22 }, title));
    if (!open) group.append(svg("text", { ...place, y: 29, class: "soft" }, subtitle));
  }
  for (const child of open ? item.children : []) {
    for (const source of child.sources)
      group.append(svg("path", { class: "edge", d: edgePath(source, child, item.width) }));
  }
  for (const child of open ? item.children : []) group.append(draw(child, onChoose));
  return group;
}

function drawGraph(nodes, isFault) {
  const { root, leaves } = groupByModule(nodes, isFault);
  connect(leaves);
  const frame = html("div", { class: "drawing" });
  const details = html("pre", { "aria-live": "polite" },
                       "Choose a module to open or close it, and a node to see its source.");
  const choose = (item) => {
    if (item.children) {
      item.open = !item.open;
      redraw();
      item.element.focus({ preventScroll: true });
      centreOn(item);
      return;
    }
    const { name, op, type, location } = item.node;
    details.textContent = [`${op} ${name}`, type, where(location), location.code].filter(Boolean).join("\n");
  };
  // Opening a box moves it, and on a narrow screen it may leave the frame.
  const centreOn = (item) => {
    const [box, view] = [item.element, frame].map((element) => element.getBoundingClientRect());
    frame.scrollLeft += (box.left + box.right - view.left - view.right) / 2;
    if (box.top < view.top || box.top + BOX_HEIGHT > view.bottom) frame.scrollTop += box.top - view.top - view.height / 2;
  };
  const redraw = () => {
    layOut(root);
    frame.replaceChildren(svg("svg", { width: root.width, height: root.height }, draw(root, choose)));
  };
  redraw();
  const fault = leaves.find((leaf) => leaf.fault);
  requestAnimationFrame(() => (fault ? centreOn(fault) : frame.scrollTo((root.width - frame.clientWidth) / 2, 0)));
  return [frame, details];
}
