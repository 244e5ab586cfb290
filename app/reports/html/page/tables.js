// Tables that fit any window, and long ones that can be sorted and paged.

// Where a table is wider than its panel, show each row as a block of labelled values.
function fit(table) {
  const labels = [...table.tHead.rows[0].cells].map((cell) => cell.textContent);
  for (const row of table.tBodies[0].rows) {
    [...row.cells].forEach((cell, at) => (cell.dataset.label = labels[at]));
  }
  table.classList.remove("stacked");
  table.classList.toggle("stacked", table.offsetWidth > table.parentElement.clientWidth);
}

for (const event of ["load", "resize"]) {
  addEventListener(event, () => document.querySelectorAll("table").forEach(fit));
}

const alphabetical = new Intl.Collator("en", { numeric: true }).compare;

// Make a table sortable and paged, and return the function that draws items in it.
// `keys` gives each column's sort key, `fill` writes an item into a row, and `change` is told the
// new `column`, `descending` and `page`. Without a column, the items keep their order.
function listing(body, { keys, fill, change, pageRows }) {
  const table = body.parentElement;
  const headers = [...table.tHead.rows[0].cells];
  const pager = add(table.parentElement, "p", { class: "pager" });
  let view;
  table.classList.add("sortable");
  headers.forEach((header, column) => {
    const label = header.textContent;
    header.replaceChildren();
    addButton(header, label, () => {
      const descending = view.column === column ? !view.descending : column > 0;
      change({ column, descending, page: 0 });
    });
  });
  const turn = (pages) => {
    change({ page: view.page + pages });
    reveal(table.tHead);
  };
  const previous = addButton(pager, "Previous", () => turn(-1));
  const place = add(pager, "span");
  const next = addButton(pager, "Next", () => turn(1));

  return (items, state) => {
    const { column, descending, page } = (view = state);
    const order = (first, second) => {
      const [a, b] = [keys[column](first), keys[column](second)];
      if (a === null || b === null) return (a === null) - (b === null);
      return (typeof a === "string" ? alphabetical(a, b) : a - b) * (descending ? -1 : 1);
    };
    const sorted = column === null ? items : [...items].sort(order);
    const [first, end] = [page * pageRows, Math.min((page + 1) * pageRows, items.length)];
    headers.forEach((header, at) => {
      header.ariaSort = at !== column ? null : descending ? "descending" : "ascending";
    });
    body.replaceChildren();
    for (const item of sorted.slice(first, end)) fill(body.insertRow(), item);
    place.textContent = `${number(first + 1)} to ${number(end)} of ${number(items.length)}`;
    [previous.disabled, next.disabled] = [page === 0, end === items.length];
    [table.hidden, pager.hidden] = [!items.length, items.length <= pageRows];
    fit(table);
  };
}
