// Filters the report's batches by anything that their sections show.
const search = document.querySelector("#search");
const rows = [...document.querySelectorAll("#batches tbody tr")];
const texts = rows.map((row) => {
  const section = document.querySelector(row.querySelector("a").hash);
  return [...section.querySelectorAll("bdi, .specimen")].map((each) => each.textContent).join("\n").toLowerCase();
});

search.hidden = !rows.length;
search.addEventListener("input", () => {
  const wanted = search.value.trim().toLowerCase();
  rows.forEach((row, at) => (row.hidden = !texts[at].includes(wanted)));
  const isNone = rows.every((row) => row.hidden);
  document.querySelector("#batches .more").textContent = isNone ? "Nothing that this report shows matches." : "";
});
