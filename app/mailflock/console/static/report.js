// Filters the report's batches, mails and unread files by anything that it shows of them.
const STEP = 50;
const one = (selector) => document.querySelector(selector);
const search = one("#search");
const mails = JSON.parse(one("#all-mails").textContent).map((row) => ({ row, text: row.slice(0, 7).join("\n").toLowerCase() }));
const domains = new Set(mails.flatMap(({ row }) => row[6].split(" ")).filter(Boolean));
const rows = [...document.querySelectorAll("#batches tbody tr, #unread tbody tr")];
const texts = rows.map((row) => {
  const section = row.querySelector("a") ? one(row.querySelector("a").hash) : row;
  return [row, ...section.querySelectorAll("bdi, .specimen")].map((each) => each.textContent).join("\n").toLowerCase();
});

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function rowOf([subject, sender, file, time, batch, , , hasPage]) {
  const line = (text, className) => element("p", { className }, element("bdi", {}, text));
  return element("tr", {},
    element("td", {}, line(subject || "No subject", ""), line(sender, "quiet"), line(file, "quiet")),
    element("td", { className: "figure" }, hasPage ? element("a", { href: `#${batch}` }, batch) : batch),
    element("td", { className: "figure wide quiet" }, time));
}

// Returns what was typed, without what comes along when an id, address or link is pasted.
function wantedIn(typed) {
  const text = typed.trim().toLowerCase().replaceAll("[.]", ".").replace(/^(message-id|subject|from):\s*(?=\S)/, "");
  const link = text.match(/^<?(?:h(?:tt|xx)ps?:\/\/)?([^\s/:@<>]+\.[^\s/:@<>]+)(?:[/:]\S*)?$/);
  const host = link && (URL.parse(`http://${link[1]}`)?.hostname ?? link[1]);
  // Of a link, only its registered domain is known.
  const domain = host && [...domains].find((each) => `.${host}`.endsWith(`.${each}`));
  return domain || (text.match(/<([^<>\s]+@[^<>\s]+)>/) ?? text.match(/^<(\S+)>$/))?.[1] || text;
}

function show(most = STEP) {
  const wanted = wantedIn(search.value);
  // A pasted subject may have a code or an order number, of which the report has only the shape.
  const shape = (word) => (/\p{Nd}/u.test(word) ? word.replace(/[\p{Nd}a-z]/gu, "#") : word);
  const forms = wanted.split(/\s+/).map((word) => (word.length < wanted.length ? [word, shape(word)] : [word]));
  const has = (text) => forms.every((each) => each.some((form) => text.includes(form)));
  const inBatch = mails.filter((each) => each.row[4] === wanted);
  const found = inBatch.length ? inBatch : mails.filter((each) => has(each.text));
  const batches = new Set(found.map((each) => `#${each.row[4]}`));
  rows.forEach((row, at) => (row.hidden = !(has(texts[at]) || batches.has(row.querySelector("a")?.hash))));
  if (one("#batches tbody tr")) one("#batches .more").textContent = one("#batches tbody tr:not([hidden])") ? "" : "No batch matches.";
  one("#mails tbody").replaceChildren(...found.slice(0, most).map((each) => rowOf(each.row)));
  one("#mails [role=status]").textContent = `${found.length.toLocaleString("en")} of ${mails.length.toLocaleString("en")}`;
  Object.assign(one("#mails button"), { hidden: found.length <= most, onclick: () => show(most * 4) });
}

search.hidden = one("#mails").hidden = false;
search.addEventListener("input", () => show());
show();
