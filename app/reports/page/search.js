// Titles and names are strangers' text, so they only ever go into textContent.
(() => {
  const byId = (id) => document.getElementById(id);
  const { counted, videos, channels } = JSON.parse(byId("lookup-data").textContent);
  const number = (value) => value.toLocaleString("en");
  const SHOWN = 15;

  function show(query) {
    const wanted = query.trim().toLowerCase();
    const fits = (texts) => texts.some((text) => text.toLowerCase().includes(wanted));
    const lines = (wanted ? channels.filter((channel) => fits(channel.slice(0, 2))) : [])
      .sort((a, b) => b.slice(0, 2).some((t) => t.toLowerCase() === wanted) - a.slice(0, 2).some((t) => t.toLowerCase() === wanted))
      .slice(0, 5)
      .map(([id, name, count, usual]) => `Channel ${name}${name === id ? "" : ` (${id})`}: ${number(count)} in the data, with a median of ${number(usual)} ${counted}.`);
    const found = videos.filter((video) => fits(video.slice(0, 4)));
    lines.push(`${number(found.length)} test ${found.length === 1 ? "row" : "rows"}${found.length > SHOWN ? `, of which these are the latest ${SHOWN}` : ""}.`);
    byId("matches").replaceChildren(...lines.map((textContent) => Object.assign(document.createElement("p"), { textContent })));
    byId("found").replaceChildren();
    for (const [id, title, channel, , days, forecast, low, high, actual] of found.slice(-SHOWN)) {
      const row = byId("found").insertRow();
      const first = row.insertCell();
      first.textContent = title || id;
      first.appendChild(document.createElement("small")).textContent = [channel, id, days && `day ${days}`].filter(Boolean).join(", ");
      for (const text of [number(forecast), `${number(low)} to ${number(high)}`, number(actual)]) {
        row.insertCell().textContent = text;
      }
    }
  }

  byId("search").addEventListener("input", ({ target }) => show(target.value));
  show("");
})();
