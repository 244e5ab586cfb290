// Draw a video's views a day against its organic band, and write out the day under the pointer.
// Each span is the time between two counts. It is drawn as wide as it lasted, so the area of an
// orange block is the views that were counted as excess. Its start and length come in minutes.
function drawBand(parent, rows) {
  const [LEFT, RIGHT, TOP, BOTTOM, DAY, MOST_DATES] = [52, 392, 10, 215, 1440, 5];
  const spans = rows.map(([start, length, views, low, high, excess]) => (
    { start, end: start + length, views, low, high, excess, days: length / DAY }
  ));
  parent.insertAdjacentHTML("beforeend", `<svg class="band" viewBox="0 0 400 240" tabindex="0" role="img"
    aria-label="Daily views against the organic band"></svg>`);
  const svg = parent.lastElementChild;
  const reading = add(parent, "p", { class: "reading", "aria-live": "polite" });
  add(parent, "figcaption", {}, "Blue is the views a day, grey is the organic band, and orange is the views counted as "
    + "excess, from the expected level up. Point at a day, tap it or use the arrow keys to read its values.");
  const compact = new Intl.NumberFormat("en", { notation: "compact" }).format;
  const dated = (options) => (minutes) => new Date(60000 * minutes).toLocaleString("en-GB", { timeZone: "UTC", ...options });
  const date = dated({ day: "numeric", month: "short" });
  const moment = dated({ dateStyle: "medium", timeStyle: "short" });
  const [first, last] = [spans[0].start, spans.at(-1).end];
  const highest = (key) => Math.max(...spans.map((span) => span[key] / span.days), 1);
  // A very wide band is cut off, or it would flatten the views.
  const top = Math.max(highest("views"), Math.min(highest("high"), 2 * highest("views")));
  const x = (time) => LEFT + ((RIGHT - LEFT) * (time - first)) / (last - first);
  const y = (rate) => BOTTOM - (BOTTOM - TOP) * Math.min(rate / top, 1);
  const across = ({ start, end }) => ({ x: x(start), width: x(end) - x(start) });

  function block(span, kind, from, to) {
    const [upper, lower] = [y(to / span.days), y(from / span.days)];
    add(svg, "rect", { ...across(span), y: upper, height: lower - upper, class: kind });
  }

  const cursor = add(svg, "rect", { y: TOP, height: BOTTOM - TOP, class: "cursor" });
  for (const rate of [0, top / 2, top]) {
    add(svg, "line", { x1: LEFT, x2: RIGHT, y1: y(rate), y2: y(rate), class: "grid" });
    add(svg, "text", { x: LEFT - 6, y: y(rate) + 4, "text-anchor": "end" }, compact(rate));
  }
  const step = DAY * Math.ceil((last - first) / DAY / MOST_DATES);
  for (let time = DAY * Math.ceil(first / DAY); time <= last; time += step) {
    add(svg, "line", { x1: x(time), x2: x(time), y1: BOTTOM, y2: BOTTOM + 5, class: "grid" });
    add(svg, "text", { x: Math.min(x(time), RIGHT - 18), y: BOTTOM + 19, "text-anchor": "middle", class: "date" }, date(time));
  }
  for (const span of spans) {
    block(span, "organic", span.low, span.high);
    if (span.excess) block(span, "excess", span.views - span.excess, span.views);
    const level = y(span.views / span.days);
    add(svg, "line", { x1: x(span.start), x2: x(span.end), y1: level, y2: level, class: "views" });
  }

  let current;
  function read(at) {
    const span = spans[(current = Math.min(Math.max(at, 0), spans.length - 1))];
    const { start, end, views, low, high, excess } = span;
    for (const [name, value] of Object.entries(across(span))) cursor.setAttribute(name, value);
    const band = `The organic band is ${number(low)} to ${number(high)}.`;
    const none = views > high ? "They are above it, but were not taken for a burst." : "None are counted as excess.";
    const outcome = excess ? `${number(excess)} are counted as excess.` : none;
    reading.textContent = `${moment(start)} to ${moment(end)} UTC: ${counted(views, "view")}. ${band} ${outcome}`;
  }

  svg.onpointermove = svg.onpointerdown = (event) => {
    read(spans.findLastIndex(({ start }) => x(start) <= pointerIn(svg, event).x));
  };
  svg.onclick = () => reveal(reading);
  svg.onkeydown = ({ key }) => read(current + ({ ArrowLeft: -1, ArrowRight: 1 }[key] ?? 0));
  read(spans.reduce((best, { excess }, at) => (excess > spans[best].excess ? at : best), 0));
}
