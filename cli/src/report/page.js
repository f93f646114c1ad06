const order = new Intl.Collator(undefined, { numeric: true });
const body = document.querySelector("tbody");
const headings = [...document.querySelectorAll("th")];
for (const heading of headings) {
  heading.addEventListener("click", () => {
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of headings) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const key = (row) => row.cells[heading.cellIndex].textContent;
    const rows = [...body.rows].sort((a, b) => sign * order.compare(key(a), key(b)));
    for (const row of rows) body.append(row);
  });
}
