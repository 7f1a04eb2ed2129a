// Comforts only: every page works without this script. All that it inserts is markup from our own server.
const REFRESH_MS = 5000;
const one = (selector, root = document) => root.querySelector(selector);

const { root, mark } = document.body.dataset;

// The page goes at once, and leaves no entry in the history.
function leave() {
  document.body.replaceChildren();
  location.replace(`${root}/`);
}

async function load(url, options) {
  const marked = new URL(url, location.href);
  if (mark) marked.searchParams.set("s", mark);
  const response = await fetch(marked, options).catch(() => {
    throw new Error("The service does not answer.");
  });
  if (response.redirected || response.status === 410) {
    leave();
    throw new Error("The session has ended.");
  }
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!response.ok) throw new Error(one("#problem", page)?.textContent ?? response.statusText);
  return page;
}

// A tab of a session that has ended must not stay readable.
if (mark) {
  const tabs = new BroadcastChannel("mailflock");
  const check = () => document.hidden || load(`${root}/session`).catch(() => {});
  tabs.onmessage = (event) => event.data === mark && leave();
  one("[data-sign-out]")?.addEventListener("submit", () => sessionStorage.setItem("ended", mark));
  addEventListener("pageshow", (event) => event.persisted && check());
  document.addEventListener("visibilitychange", check);
  setInterval(check, 4 * REFRESH_MS);
}
if (sessionStorage.getItem("ended") && sessionStorage.getItem("ended") !== mark) {
  new BroadcastChannel("mailflock").postMessage(sessionStorage.getItem("ended"));
}
sessionStorage.removeItem("ended");

if (one("[data-print]")) Object.assign(one("[data-print]"), { hidden: false, onclick: () => print() });

document.addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.target.matches("input, textarea, select") && one("#search")) {
    event.preventDefault();
    one("#search").select();
    one("#search").focus();
  }
  if (event.key === "Escape") one(".menu")?.removeAttribute("open");
});

// Adds the next rows in place, so that ticks stay. A search goes on until it finds some or ends.
async function showMore(link) {
  const section = link.closest("section");
  if (section.ariaBusy) return;
  section.ariaBusy = "true";
  let rows = [];
  try {
    while (link && !rows.length) {
      const next = (await load(link.href)).getElementById(section.id);
      rows = [...next.querySelectorAll("tbody tr")];
      one("tbody", section).append(...rows);
      one(".more", section).replaceWith(one(".more", next) ?? "");
      link = one("[data-more]", section);
    }
  } catch {
    if (document.body.firstChild) location.assign(link.href);
  }
  section.ariaBusy = null;
  return rows[0];
}

// For Back, the history has how often each list was made longer. It has no rows, which are a customer's.
const remember = (state) => history.replaceState({ ...history.state, ...state }, "");

document.addEventListener("click", async (event) => {
  if (event.target.closest("a, button")) remember({ top: scrollY });
  const link = event.target.closest("[data-more]");
  if (!link || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  const { id } = link.closest("section");
  const first = await showMore(link);
  if (first) remember({ longer: { ...history.state.longer, [id]: (history.state.longer?.[id] ?? 0) + 1 } });
  first?.querySelector("input, a")?.focus({ preventScroll: true });
});

document.querySelectorAll("section:has([data-more])").forEach(async (section) => {
  const { longer, top } = history.state ?? {};
  const times = longer?.[section.id] ?? 0;
  // An empty list must not pass for "there is none" while some of the window is not searched.
  if (!one("tbody tr", section)) await showMore(one("[data-more]", section));
  for (let done = 0; done < times && one("[data-more]", section); done++) {
    await showMore(one("[data-more]", section));
  }
  if (times) scrollTo(0, top);
});

const split = one("[data-split]");
if (split && one(".split", split)) {
  const hint = one(".split span", split).textContent;
  const count = () => {
    const ticked = split.querySelectorAll(":checked").length;
    one(".split button", split).disabled = !ticked;
    one(".split span", split).textContent = ticked ? `${ticked} ticked, to go into a new batch.` : hint;
  };
  split.addEventListener("change", count);
  addEventListener("pageshow", count);
  count();
}

const refresh = one("#refresh");
if (refresh) {
  const [label, usual] = [one("span", refresh), one("span", refresh).textContent];
  const controls = () => [...one("#live").querySelectorAll("a, button")];
  const aimOf = (control) => control.href ?? control.form?.action;

  // Returns why the page could not be brought up to date, if it could not.
  const update = async () => {
    if (!getSelection().isCollapsed) return "Paused while text is selected.";
    try {
      const page = await load(location.href, { signal: AbortSignal.timeout(2 * REFRESH_MS) });
      const focused = controls().find((each) => each === document.activeElement);
      one("#live").replaceWith(one("#live", page));
      document.querySelectorAll("main > .wrong").forEach((risk) => risk.remove());
      one("main").prepend(...page.querySelectorAll("main > .wrong"));
      if (focused) controls().find((each) => aimOf(each) === aimOf(focused))?.focus({ preventScroll: true });
    } catch (error) {
      return `Out of date. ${error.message}`;
    }
  };
  const keepUp = async () => {
    if (!one("input", refresh).checked || document.hidden) return;
    label.textContent = (await update()) ?? usual;
    refresh.classList.toggle("stale", label.textContent !== usual);
  };
  refresh.hidden = false;
  refresh.addEventListener("change", keepUp);
  document.addEventListener("visibilitychange", keepUp);
  setTimeout(async function again() {
    await keepUp();
    setTimeout(again, REFRESH_MS);
  }, REFRESH_MS);
}

const drop = one("[data-drop]");
if (drop) {
  const chooser = one("[type=file]", drop);
  const send = async (mail) => {
    if (!mail) return;
    try {
      const type = typeof mail === "string" ? "text/plain" : "message/rfc822";
      const options = { method: "POST", body: mail, headers: { "Content-Type": type } };
      one("#result").replaceWith(one("#result", await load(drop.action, options)));
    } catch (error) {
      const notice = { className: "notice wrong", role: "alert", textContent: error.message };
      one("#result").replaceChildren(Object.assign(document.createElement("p"), notice));
    }
    one("#result").focus();
  };
  chooser.closest("label").hidden = false;
  // Emptied, or choosing the same file again would be no change.
  chooser.addEventListener("change", () => send(chooser.files[0]).then(() => (chooser.value = "")));
  // In place, so that the text stays for another try, and is in no history entry.
  drop.addEventListener("submit", (event) => {
    event.preventDefault();
    send(one("textarea", drop).value);
  });
  for (const kind of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(kind, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      drop.classList.toggle("over", kind === "dragover");
      if (kind === "drop") send(event.dataTransfer.files[0]);
    });
  }
}
