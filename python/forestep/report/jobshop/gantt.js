// Draws the chart from the data that gantt.py writes. Names reach the page only as text nodes.
(() => {
  const data = JSON.parse(document.getElementById("gantt-data").textContent);
  const { bars, orders, span } = data;
  const root = document.getElementById("gantt");
  // Cool tones tell orders apart, and leave orange and red their meanings.
  const TONES = ["#7fa8f0", "#79cdb8", "#b3a2ee", "#8fcfee", "#a9cf8d", "#8aa9d2", "#c9b3d9", "#6fbfbf"];
  const NAME_WIDTH = 146;
  const PRINT_WIDTH = 760;
  const every = bars.order.map((_, bar) => bar);
  let zoom = 1;
  let place;

  function add(parent, tag, className = "", text = "") {
    const element = parent.appendChild(document.createElement(tag));
    if (className) element.className = className;
    if (text) element.textContent = text;
    return element;
  }

  // Maps a time to a share of the chart's width. A folded period keeps only a sliver.
  function scale(folds) {
    const open = folds.reduce((rest, [start, end]) => rest - (end - start), span[1] - span[0]);
    const sliver = open / Math.max(300, 8 * folds.length) / zoom || 1;
    const times = [span[0], ...folds.flat(), span[1]];
    const places = [0];
    for (let at = 1; at < times.length; at++) {
      const length = times[at] - times[at - 1];
      places.push(places[at - 1] + (at % 2 ? length : Math.min(length, sliver)));
    }
    return (time) => {
      let [low, high] = [0, times.length - 1];
      while (high - low > 1) {
        const middle = (low + high) >> 1;
        if (times[middle] <= time) low = middle;
        else high = middle;
      }
      const share = Math.min(1, Math.max(0, (time - times[low]) / (times[high] - times[low] || 1)));
      return (places[low] + share * (places[high] - places[low])) / places.at(-1);
    };
  }

  function stretch(lane, className, start, end) {
    const element = add(lane, "i", className);
    element.style.left = `${100 * place(start)}%`;
    if (end !== undefined) element.style.width = `${100 * (place(end) - place(start))}%`;
    return element;
  }

  function grouped(lanes, key) {
    const groups = lanes.map((lane) => ({ ...lane, bars: [] }));
    for (const bar of every) groups[key[bar]]?.bars.push(bar);
    return groups;
  }

  // Outside work overlaps, so its lane gets as many rows as it needs.
  function stacked(lane) {
    const rows = [];
    for (const bar of lane.bars) {
      let row = rows.find((own) => bars.end[own.bars.at(-1)] <= bars.start[bar]);
      if (!row) rows.push((row = { ...lane, name: rows.length ? "" : lane.name, bars: [] }));
      row.bars.push(bar);
    }
    return rows;
  }

  const orderName = (bar) => orders.name[bars.order[bar]];
  const machineName = (bar) => data.machines[bars.machine[bar]].name;
  const workerName = (bar) => data.workers[bars.worker[bar]]?.name ?? "";
  const machines = grouped(data.machines, bars.machine);
  const byOrder = grouped(orders.name.map((name, at) => ({ name, due: orders.due[at] })), bars.order);
  const views = [
    { name: "By machine", label: orderName, lanes: machines.flatMap((lane) => (lane.load === null ? stacked(lane) : lane)) },
    { name: "By worker", label: orderName, lanes: grouped(data.workers, bars.worker) },
    { name: "By order", label: machineName, lanes: byOrder.flatMap(stacked) },
  ].filter((view) => view.lanes.length);

  function drawAxis(axis, width, folds) {
    const foldOf = (time) => folds.find(([start, end]) => start <= time && time < end);
    const days = data.ticks.filter(([, rank]) => rank > 3);
    // Of what a fold hides, only the day that goes on after it is named.
    const ticks = data.ticks.filter(([time, rank]) => {
      const fold = foldOf(time);
      return !fold || (rank > 3 && !days.some(([other]) => other > time && other <= fold[1]));
    });
    const taken = [];
    for (let rank = 5; rank >= 0; rank--) {
      if (taken.length > 2 && ticks.filter((tick) => tick[1] >= rank).length * 45 > width) break;
      for (const [time, , label] of ticks.filter((tick) => tick[1] === rank)) {
        const left = place(time) * width;
        const right = left + 7 * label.length + 6;
        if (right > width || taken.some(([from, to]) => left < to && right > from)) continue;
        taken.push([left, right]);
        stretch(axis, rank > 3 ? "tick day" : "tick", time).textContent = label;
      }
    }
  }

  // A name that is cut off reads as another, so a short bar shows an order's number, or nothing.
  function fitting(name, room, view) {
    return [name, view.label === orderName && name.match(/\d+$/)?.[0]].find((text) => text && 6.3 * text.length + 3 < room) ?? "";
  }

  function drawBar(lane, bar, view, width) {
    const order = bars.order[bar];
    if (view === views[0] && bars.changeover[bar] < bars.start[bar]) {
      stretch(lane, "change", bars.changeover[bar], bars.start[bar]);
    }
    const element = stretch(lane, "bar", bars.start[bar], bars.end[bar]);
    const marks = { late: orders.late[order], rush: orders.rush[order], started: bars.started[bar], moved: bars.moved[bar] };
    for (const [mark, holds] of Object.entries(marks)) if (holds) element.classList.add(mark);
    element.style.setProperty("--tone", TONES[order % TONES.length]);
    element.dataset.bar = bar;
    const where = [machineName(bar), workerName(bar)].filter(Boolean).join(", ");
    element.title = `${orderName(bar)}, operation ${bars.name[bar]}\n${where}\n${bars.startText[bar]} to ${bars.endText[bar]} ${data.unit}`;
    const label = fitting(view.label(bar), width * (place(bars.end[bar]) - place(bars.start[bar])), view);
    if (label) add(element, "span", "", label);
    view.elements[bar] = element;
  }

  function draw(view, width = root.clientWidth * zoom - NAME_WIDTH) {
    const folds = folding.checked ? data.folds : [];
    place = scale(folds);
    view.elements = [];
    view.chart.replaceChildren();
    view.sheet = add(view.chart, "div", "sheet");
    view.sheet.style.width = `${100 * zoom}%`;
    const table = add(view.sheet, "table");
    const head = add(add(table, "thead"), "tr");
    add(head, "th", "", data.unit && `Time in ${data.unit}`);
    drawAxis(add(head, "td"), width, folds);
    const body = add(table, "tbody");
    const folded = new Set(folds.map(String));
    const roomForFolds = view.lanes.length * folds.length < 20000;
    for (const { name, load, calendar, due, bars: own } of view.lanes) {
      const row = add(body, "tr", load === null ? "outside" : "");
      const title = add(row, "th");
      if (typeof load === "number") {
        const percent = Math.round(100 * load);
        const meter = add(title, "span", "load", `${percent}%`);
        meter.style.background = `linear-gradient(90deg, ${load > 0.85 ? "#f3c98b" : "#bcd0f7"} ${percent}%, #eceff3 0)`;
      }
      title.append((title.title = name));
      const lane = add(row, "td");
      if (roomForFolds) for (const period of folds) stretch(lane, "fold", ...period);
      for (const bar of own) drawBar(lane, bar, view, width);
      for (const period of data.calendars[calendar] ?? []) {
        if (!folded.has(String(period))) stretch(lane, "closed", ...period);
      }
      if (typeof due === "number" && due <= span[1]) stretch(lane, "due", due);
      if (data.now !== null && data.now >= span[0]) stretch(lane, "now", data.now);
    }
  }

  // Marks an order, the orders that it needs, and the links between their operations.
  function mark(scroll) {
    const wanted = search.value.trim().toLowerCase();
    const names = orders.name.map((name) => name.toLowerCase());
    const order = !wanted ? -1 : names.includes(wanted) ? names.indexOf(wanted) : names.findIndex((name) => name.includes(wanted));
    const chain = new Set(order < 0 ? [] : [order]);
    for (const own of chain) orders.needs[own].forEach((needed) => chain.add(needed));
    root.classList.toggle("marking", order >= 0);
    found.textContent = order >= 0 ? describe(order, chain) : wanted && "No order has that name.";
    for (const view of views.filter((own) => own.sheet)) {
      view.elements.forEach((element, bar) => element.classList.toggle("marked", chain.has(bars.order[bar])));
      view.sheet.querySelector("svg")?.remove();
    }
    if (order < 0) return;
    const { sheet, elements, chart } = views[chooser.selectedIndex];
    const corner = sheet.getBoundingClientRect();
    const point = (bar, side) => {
      const box = elements[bar].getBoundingClientRect();
      return [box[side] - corner.left, (box.top + box.bottom) / 2 - corner.top];
    };
    const links = data.arcs.filter((arc) => chain.has(bars.order[arc[0]]) && arc.every((bar) => elements[bar]));
    const svg = sheet.appendChild(document.createElementNS("http://www.w3.org/2000/svg", "svg"));
    const path = svg.appendChild(document.createElementNS(svg.namespaceURI, "path"));
    path.setAttribute("d", links.map(([later, earlier]) => `M${point(earlier, "right")}L${point(later, "left")}`).join(""));
    const first = every.find((bar) => bars.order[bar] === order && elements[bar]);
    if (scroll && first !== undefined) {
      const [left, top] = point(first, "left");
      chart.scrollTo(left - NAME_WIDTH - 60, top - chart.clientHeight / 2);
    }
  }

  function describe(order, chain) {
    const due = orders.dueText[order] && ` and is due ${orders.dueText[order]}`;
    const late = orders.late[order] && `: ${orders.late[order]} late`;
    const needed = [...chain].slice(1).map((own) => orders.name[own]).join(", ");
    const sentences = [`${orders.name[order]} ends at ${orders.endText[order]}${due}${late}.`, needed && `It needs ${needed}.`, orders.reason[order]];
    return sentences.filter(Boolean).join(" ");
  }

  function show() {
    views.forEach((view, at) => (view.part.hidden = at !== chooser.selectedIndex));
    const view = views[chooser.selectedIndex];
    const { scrollLeft, scrollTop, scrollWidth, clientWidth } = view.chart;
    draw(view);
    view.chart.scrollTo(((scrollLeft + clientWidth / 2) / scrollWidth) * view.chart.scrollWidth - clientWidth / 2, scrollTop);
    mark(false);
  }

  // On paper a short bar has no label and no tooltip, so every operation is listed as well.
  function preparePrint() {
    zoom = 1;
    views.forEach((view) => draw(view, PRINT_WIDTH));
    mark(false);
    lists.replaceChildren();
    for (const machine of machines.filter((own) => own.bars.length)) {
      add(lists, "h3", "", machine.name);
      const table = add(lists, "table");
      const head = add(add(table, "thead"), "tr");
      const titles = ["Start", "End", "Order", "Operation", data.workers.length ? "Worker" : "", "Due", "Late by"];
      titles.forEach((title, at) => add(head, "th", "", at < 2 && data.unit ? `${title} (${data.unit})` : title));
      for (const bar of machine.bars) {
        const order = bars.order[bar];
        const cells = [bars.startText[bar], bars.endText[bar], orderName(bar), bars.name[bar], workerName(bar), orders.dueText[order], orders.late[order]];
        const row = add(table, "tr");
        cells.forEach((cell) => add(row, "td", "", cell));
      }
    }
  }

  const controls = add(root, "div", "controls");
  const chooser = add(controls, "select");
  chooser.ariaLabel = "Lanes";
  views.forEach((view) => add(chooser, "option", "", view.name));
  const search = Object.assign(add(controls, "input"), { type: "search", placeholder: "Find an order", ariaLabel: "Find an order" });
  const zooms = add(controls, "span", "", "Zoom ");
  for (const [sign, factor] of [["−", 0.5], ["+", 2]]) {
    add(zooms, "button", "", sign).onclick = () => {
      zoom = Math.min(256, Math.max(1, zoom * factor));
      show();
    };
  }
  const foldLabel = add(controls, "label");
  const folding = Object.assign(add(foldLabel, "input"), { type: "checkbox", checked: true });
  foldLabel.append(" Fold closed time away");
  foldLabel.hidden = !data.folds.length;
  const found = add(root, "p", "found");
  const legend = add(root, "div", "legend");
  const keys = [
    ["bar", "Work, a tone for each order", true],
    ["bar late", "Late", orders.late.some(Boolean)],
    ["bar rush", "Rush", orders.rush.some(Boolean)],
    ["bar started", "Had started", bars.started.some(Boolean)],
    ["bar moved", "Moved", bars.moved.some(Boolean)],
    ["change", "Changeover", every.some((bar) => bars.changeover[bar] < bars.start[bar])],
    ["closed", "Closed", data.calendars.some((periods) => periods.length)],
    ["fold", "Folded", data.folds.length],
    ["due", "Due (by order)", orders.dueText.some(Boolean)],
    ["now", "Now", data.now !== null],
  ];
  for (const [className, text] of keys.filter((key) => key[2])) {
    const key = add(legend, "span");
    add(key, "i", className);
    key.append(text);
  }
  for (const view of views) {
    view.part = add(root, "div", "part");
    add(view.part, "h3", "", view.name);
    view.chart = add(view.part, "div", "chart");
    view.chart.onclick = ({ target }) => {
      const bar = target.closest("[data-bar]")?.dataset.bar;
      search.value = bar === undefined ? "" : orderName(bar);
      mark(false);
    };
  }
  const lists = add(root, "div", "lists");
  chooser.onchange = folding.onchange = show;
  search.oninput = () => mark(true);
  addEventListener("beforeprint", preparePrint);
  addEventListener("afterprint", show);
  let width = root.clientWidth;
  addEventListener("resize", () => {
    if (width !== root.clientWidth && !matchMedia("print").matches) show();
    width = root.clientWidth;
  });
  // A link such as plan.html#order=WO-17 opens with that order marked.
  search.value = new URLSearchParams(location.hash.slice(1)).get("order") ?? "";
  show();
})();
