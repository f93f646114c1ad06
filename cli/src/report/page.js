const order = new Intl.Collator(undefined, { numeric: true });
const body = document.querySelector("tbody");
const headings = [...document.querySelectorAll("th")];
for (const heading of headings) {
  heading.addEventListener("click", () => {
    // The first click on a column of numbers puts the largest first.
    const first = heading.matches(".number") ? "descending" : "ascending";
    const sign = heading.ariaSort === first ? -1 : 1;
    for (const other of headings) other.ariaSort = null;
    heading.ariaSort = (sign > 0) === (first === "ascending") ? "ascending" : "descending";
    const compare = (a, b) =>
      a.dataset.value ? b.dataset.value - a.dataset.value : order.compare(a.textContent, b.textContent);
    const cell = (row) => row.cells[heading.cellIndex];
    const rows = [...body.rows].sort((a, b) => sign * compare(cell(a), cell(b)));
    for (const row of rows) body.append(row);
  });
}

const [words, verdict, minor, shown] = ["words", "verdict", "minor", "shown"].map((id) => document.getElementById(id));
const nests = [...body.rows].map((row) => ({
  row,
  section: document.querySelector(row.querySelector("a").hash),
  text: [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase(),
  verdict: row.querySelector(".verdict").textContent,
}));
function filter() {
  const wanted = words.value.toLowerCase().split(/\s+/);
  for (const nest of nests) {
    const fits = wanted.every((word) => nest.text.includes(word)) && ["", nest.verdict].includes(verdict.value);
    nest.row.hidden = nest.section.hidden = !fits || (nest.row.matches(".minor") && !minor.checked);
  }
  shown.value = `${nests.filter((nest) => !nest.row.hidden).length} of ${nests.length} shown`;
}
for (const control of [words, verdict, minor]) control.addEventListener("input", filter);
filter();
