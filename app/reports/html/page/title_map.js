// The map of titles, and the neighbours of the one that is picked.
(() => {
  const titles = JSON.parse(byId("title-data").textContent);
  const map = byId("map");
  // A tap this near to a dot's centre, in the map's units, may have been meant for it.
  const REACH = 2.5;
  const MOST_MATCHES = 10;
  const places = [...titles.keys()];
  const find = searcher(places, (at) => [titles[at].id ?? titles[at].name], (at) => [titles[at].name]);
  const explain = absentees(JSON.parse(byId("unmapped-data").textContent), "title", "No match.");
  const dots = titles.map(({ name, viewers, place: [cx, cy] }) => {
    const dot = add(map, "circle", { cx, cy, r: 0.7 + 1.6 * Math.sqrt(viewers / titles[0].viewers) });
    add(dot, "title", {}, name);
    return dot;
  });

  function mark(at, kind) {
    dots[at].setAttribute("class", kind);
    map.appendChild(dots[at]);
  }

  function pick(changes) {
    change(changes, { step: true });
    reveal(byId("title-result").parentElement);
  }

  // Offer the other titles that the search or the tap may have meant.
  function offerOthers({ query, picked, spot }) {
    const others = (query.trim() ? find(query) : spot).filter((at) => at !== picked);
    const shown = query.trim() ? others.slice(0, MOST_MATCHES) : others;
    const words = query.trim() ? "Also matching:" : "Also at this spot:";
    byId("others").textContent = others.length ? words : "";
    for (const at of shown) addButton(byId("others"), titles[at].name, () => pick({ picked: at }));
    if (shown.length < others.length) byId("others").append(`and ${number(others.length - shown.length)} more`);
    explain(byId("others"), query, picked !== null);
  }

  function showNeighbours(picked) {
    const { name, viewers, near } = titles[picked];
    byId("picked").textContent = `${name} (${counted(viewers, "viewer")})`;
    for (const [other, cosine, shared, lift] of near) {
      const row = byId("neighbours").insertRow();
      addButton(row.insertCell(), titles[other].name, () => pick({ query: "", picked: other, spot: [] }));
      for (const text of [cosine.toFixed(3), number(shared), lift.toFixed(1)]) add(row, "td", {}, text);
      mark(other, "near");
    }
    [byId("alone").hidden, byId("neighbours").parentElement.hidden] = [near.length > 0, !near.length];
    mark(picked, "picked");
    fit(byId("neighbours").parentElement);
  }

  const change = remembered("titles", { query: "", picked: 0, spot: [] }, (state) => {
    setQuery(byId("find"), state.query);
    dots.forEach((dot) => dot.removeAttribute("class"));
    byId("picked").replaceChildren();
    byId("neighbours").replaceChildren();
    byId("title-result").hidden = state.picked === null;
    offerOthers(state);
    if (state.picked !== null) showNeighbours(state.picked);
  });

  map.addEventListener("click", (event) => {
    const { x, y } = pointerIn(map, event);
    const distance = (at) => Math.hypot(titles[at].place[0] - x, titles[at].place[1] - y);
    const spot = places.filter((at) => distance(at) <= REACH).sort((a, b) => distance(a) - distance(b));
    if (spot.length) pick({ query: "", picked: spot[0], spot });
  });
  byId("find").addEventListener("input", ({ target: { value } }) => {
    change({ query: value, picked: find(value)[0] ?? null, spot: [] });
  });
})();
