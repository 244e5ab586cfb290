// Titles are strangers' text, so they only ever go into textContent.
(() => {
  const byId = (id) => document.getElementById(id);
  const videos = JSON.parse(byId("band-data").textContent);
  const number = (value) => value.toLocaleString("en");
  const short = new Intl.NumberFormat("en", { notation: "compact" }).format;

  function add(tag, attributes, text = "") {
    const shape = byId("band").appendChild(document.createElementNS(byId("band").namespaceURI, tag));
    for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
    shape.textContent = text;
  }

  function draw([id, title, views, excess, low, high, flagged, days, daily, lows, highs, extra]) {
    byId("shown").textContent = title || id;
    byId("verdict").textContent = `${id}: ${number(views)} views. ` + (flagged
      ? `An estimated ${number(excess)} (${number(low)} to ${high === null ? "an unknown amount" : number(high)}) lie above its organic curve.`
      : "It is not flagged.");
    const [first, last] = [days[0], days.at(-1)];
    const top = 1.05 * Math.max(...daily, ...highs.map((value) => Math.min(value, 2 * Math.max(...daily))), 1);
    const x = (day) => 48 + (340 * (day - first)) / (last - first || 1);
    const y = (value) => 215 - 205 * Math.min(value / top, 1);
    const line = (values) => values.map((value, at) => `${x(days[at])},${y(value)}`);
    byId("band").replaceChildren();
    add("polygon", { points: [...line(highs), ...line(lows).reverse()].join(" "), fill: "#dfe3e8" });
    add("polyline", { points: line(daily).join(" "), fill: "none", stroke: "#0072b2" });
    daily.forEach((value, at) => add("circle", { cx: x(days[at]), cy: y(value), r: 3.5, class: extra[at] ? "picked" : "" }));
    for (const value of [0, top / 2, top / 1.05]) add("text", { x: 40, y: y(value) + 4, "text-anchor": "end" }, short(value));
    add("text", { x: 48, y: 235 }, `day ${Math.round(first)}`);
    add("text", { x: 388, y: 235, "text-anchor": "end" }, `day ${Math.round(last)}`);
  }

  function list(query) {
    const wanted = query.trim().toLowerCase();
    const found = videos.filter(([id, title]) => `${id} ${title}`.toLowerCase().includes(wanted));
    byId("suspects").replaceChildren();
    for (const video of found.slice(0, 8)) {
      const row = byId("suspects").insertRow();
      const button = row.insertCell().appendChild(document.createElement("button"));
      button.textContent = video[1] || video[0];
      button.addEventListener("click", () => draw(video));
      for (const count of [video[2], video[3]]) row.insertCell().textContent = number(count);
    }
    if (found.length) draw(found[0]);
  }

  byId("which").addEventListener("input", ({ target }) => list(target.value));
  list("");
})();
