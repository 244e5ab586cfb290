// Titles are the user's text, so they only ever go into textContent and value.
(() => {
  const byId = (id) => document.getElementById(id);
  const titles = JSON.parse(byId("title-data").textContent);

  const dots = titles.map((title, at) => {
    const make = (tag) => document.createElementNS(byId("map").namespaceURI, tag);
    const dot = byId("map").appendChild(make("circle"));
    dot.setAttribute("cx", title.place[0]);
    dot.setAttribute("cy", title.place[1]);
    dot.setAttribute("r", 0.7 + 1.6 * Math.sqrt(title.viewers / titles[0].viewers));
    dot.appendChild(make("title")).textContent = title.name;
    dot.addEventListener("click", () => pick(at));
    byId("titles").appendChild(new Option("", title.name));
    return dot;
  });

  function mark(at, kind) {
    dots[at].setAttribute("class", kind);
    byId("map").appendChild(dots[at]);
  }

  function pick(at) {
    const title = titles[at];
    dots.forEach((dot) => dot.removeAttribute("class"));
    byId("picked").textContent = `${title.name} (${title.viewers.toLocaleString("en")} viewers)`;
    byId("neighbours").replaceChildren();
    for (const [other, cosine, shared, lift] of title.near) {
      const row = byId("neighbours").insertRow();
      const button = row.insertCell().appendChild(document.createElement("button"));
      button.textContent = titles[other].name;
      button.addEventListener("click", () => pick(other));
      for (const text of [cosine.toFixed(3), shared.toLocaleString("en"), lift.toFixed(1)]) {
        row.insertCell().textContent = text;
      }
      mark(other, "near");
    }
    mark(at, "picked");
  }

  byId("find").addEventListener("input", ({ target }) => {
    const wanted = target.value.trim().toLowerCase();
    const names = titles.map((title) => title.name.toLowerCase());
    const at = names.includes(wanted) ? names.indexOf(wanted) : names.findIndex((name) => name.includes(wanted));
    if (at >= 0) pick(at);
  });
  pick(0);
})();
