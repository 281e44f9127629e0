const collator = new Intl.Collator("en", { numeric: true });

function sortBy(heading, body, rows) {
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const each of heading.parentElement.cells) each.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const isNumber = heading.classList.contains("n");
  const keyed = rows.map((row) => [row.cells[heading.cellIndex].textContent, row]);
  const value = (text) => Number(text.replaceAll(",", ""));
  keyed.sort(([a], [b]) => sign * (isNumber ? value(a) - value(b) : collator.compare(a, b)));
  body.replaceChildren();
  body.append(...keyed.map(([, row]) => row));
}

function offerSearch(search, rows) {
  const texts = rows.map((row) =>
    Array.from(row.cells, (cell) => cell.textContent).join(" ").toLowerCase(),
  );
  const [input, output] = search.children;
  input.addEventListener("input", () => {
    const words = input.value.toLowerCase().split(/\s+/);
    rows.forEach((row, at) => (row.hidden = !words.every((word) => texts[at].includes(word))));
    const found = rows.filter((row) => !row.hidden).length;
    output.value = input.value && `${found.toLocaleString("en")} found`;
  });
  search.hidden = false;
}

for (const listing of document.querySelectorAll(".listing")) {
  const body = listing.querySelector("tbody");
  const rows = Array.from(body.rows);
  for (const heading of listing.querySelectorAll("th")) {
    heading.addEventListener("click", () => sortBy(heading, body, rows));
  }
  const search = listing.querySelector(".search");
  if (search) offerSearch(search, rows);
}
