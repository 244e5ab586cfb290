// A look-up: a table to search, sort and page, and the details of the entry that is picked.

// Return a packed table with functions that read it. See packing.py.
function unpacked(table) {
  function value(name, row) {
    const { numbers, scale, texts, codes } = table.fields[name];
    if (numbers) return numbers[row] === null ? null : numbers[row] / scale;
    return texts[codes ? codes[row] : row] ?? null;
  }
  function written(value, form) {
    if (typeof value === "string") return value;
    const digits = Number(form.match(/\.(\d+)/)?.[1] ?? 0);
    return (value || 0).toLocaleString("en", {
      style: form.endsWith("%") ? "percent" : "decimal",
      signDisplay: form.startsWith("+") ? "exceptZero" : "auto",
      useGrouping: form.includes(","),
      minimumFractionDigits: digits,
      maximumFractionDigits: digits,
    });
  }
  const lines = (column, row) => table.templates[column]
    .filter((line) => line.every(([, name]) => !name || value(name, row) !== null))
    .map((line) => line.map(([text, name, form]) => text + (name ? written(value(name, row), form) : "")).join(""));
  const leading = table.templates.map((template) => template.flat().find(([, name]) => name)?.[1]);
  const kinds = leading.map((name) => (table.fields[name]?.texts ? "prose" : ""));
  // Write a row's cells. `lead` may write the first line of the first cell in its own way.
  function fill(into, row, lead) {
    kinds.forEach((kind, column) => {
      const [cell, [first = "", ...rest]] = [add(into, "td", { class: kind }), lines(column, row)];
      if (lead && !column) lead(cell, first);
      else cell.append(first);
      for (const line of rest) add(cell, "small", {}, line);
    });
  }
  const keys = table.templates.map((template) => {
    const names = template.flat().map(([, name]) => name).filter(Boolean);
    const alike = names.filter((name) => !table.fields[name].texts === !table.fields[names[0]].texts);
    return (row) => alike.reduce((key, name) => key ?? value(name, row), null);
  });
  return { ...table, value, lines, kinds, fill, keys };
}

// Return a function that writes one kind of details of an entry.
function detailer(entries, rows, details) {
  const spans = new Map();
  let start = 0;
  for (const row of rows) {
    const key = entries.value(details.key, row);
    if (key !== null && !spans.has(key)) spans.set(key, [start, (start += details.counts[spans.size])]);
  }
  return (parent, entry) => {
    const [first, end] = spans.get(entries.value(details.key, entry)) ?? [0, 0];
    const own = Array.from({ length: end - first }, (_, at) => first + at);
    if (own.length || details.empty) add(parent, "h4", {}, details.title);
    if (!own.length) {
      if (details.empty) addSentence(parent, details.empty);
    } else if (details.chart) {
      window[details.chart](parent, own.map((row) => details.keys.map((key) => key(row))));
    } else if (details.headings.length === 1) {
      const list = add(parent, "ul");
      for (const row of own) {
        const [line = "", ...rest] = details.lines(0, row);
        const item = add(list, "li", {}, line);
        for (const small of rest) add(item, "small", {}, small);
      }
    } else {
      const table = add(add(parent, "div", { class: "scrolls" }), "table");
      const [head, body] = [table.createTHead().insertRow(), table.createTBody()];
      details.headings.forEach((heading, at) => add(head, "th", { class: details.kinds[at] }, heading));
      for (const row of own) details.fill(body.insertRow(), row);
      fit(table);
    }
  };
}

function lookUp(root) {
  const [input, tally, body, panel, json] = ["input", ".tally", ".found", ".details", "script"].map((part) => root.querySelector(part));
  const entries = unpacked(JSON.parse(json.textContent));
  const rows = [...Array(entries.length).keys()];
  const values = (names) => (row) => names.map((name) => entries.value(name, row));
  const find = searcher(rows, values(entries.ids), values(entries.names));
  const explain = absentees(entries.absent, entries.noun, entries.noMatch);
  const detailers = entries.details.map((details) => detailer(entries, rows, unpacked(details)));
  let picked;

  function fill(into, row) {
    if (!detailers.length) return entries.fill(into, row);
    into.ariaCurrent = row === picked ? "true" : null;
    entries.fill(into, row, (cell, text) => addButton(cell, text, () => {
      change({ row }, { step: true });
      body.querySelector("[aria-current] button").focus({ preventScroll: true });
      reveal(panel);
    }));
  }

  const name = `lookup ${document.querySelectorAll(".lookup").length}`;
  const change = remembered(name, { query: "", row: null, column: null, descending: false, page: 0 }, (state) => {
    const found = find(state.query);
    picked = found.includes(state.row) ? state.row : found[0];
    const count = `${counted(found.length, entries.noun)}${state.query.trim() ? " found" : ""}.`;
    setQuery(input, state.query);
    tally.replaceChildren();
    if (found.length) add(tally, "p", {}, count);
    explain(tally, state.query, found.length > 0);
    panel.replaceChildren();
    panel.hidden = picked === undefined || !detailers.length;
    if (!panel.hidden) {
      const [title, ...rest] = entries.lines(0, picked);
      const heading = add(panel, "h3", {}, title);
      for (const line of rest) add(heading, "small", {}, line);
      for (const write of detailers) write(panel, picked);
    }
    list(found, state);
  });
  root.querySelectorAll("th").forEach((heading, at) => (heading.className = entries.kinds[at]));
  const list = listing(body, { keys: entries.keys, fill, change, pageRows: 10 });
  input.addEventListener("input", ({ target }) => change({ query: target.value, row: null, page: 0 }));
}
