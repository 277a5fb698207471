
// The live page. Its address holds the whole question, and each part of the page asks the server for its own answer.
const address = new URLSearchParams(location.search);
const token = address.get("token");
const selects = all(".variable select");
const FEW_VARIABLES = 60;
const PATIENCE = 400;
let trail = [];
let answersAsCsv = "";
let adviceStands = false;

const pause = (milliseconds) => new Promise((done) => setTimeout(done, milliseconds));
const call = (path, query, options) => fetch(`${path}?${query}`, options).then((response) => response.json());
const put = (part, query, body) =>
  call(`/ask/${part}`, query, { method: "POST", body }).catch(() => ({
    error: "The explorer did not answer. It may have been stopped, or the file may be too large or have changed.",
  }));

// One question at a time. A newer one cancels the one before, whose answer is then dropped whenever it comes.
class Slot {
  constructor(part) {
    this.part = part;
    this.element = document.querySelector(`[data-part="${part}"]`);
    this.job = null;
    this.isStale = true;
    if (!this.element) return;
    [this.status, this.content] = this.element.children;
    this.status.querySelector("button").addEventListener("click", () => {
      this.cancel();
      this.fail("Cancelled.");
    });
  }

  async ask(again, extra = {}, body = undefined) {
    this.cancel();
    const job = (this.job = crypto.getRandomValues(new Uint32Array(2)).join("-"));
    const query = new URLSearchParams([...address, ...Object.entries({ ...extra, job })]);
    Object.assign(this, { again, isStale: false });
    this.element.setAttribute("aria-busy", "true");
    this.watch(job);
    const answer = await put(this.part, query, body);
    if (this.job !== job) return null;
    this.settle();
    if (answer.error) return this.fail(answer.error);
    if (answer.html !== undefined) this.show(answer.html);
    else this.content.replaceChildren();
    return answer;
  }

  async watch(job) {
    await pause(PATIENCE);
    while (this.job === job) {
      const { stage, fraction } = await call("/progress", new URLSearchParams({ token, job })).catch(() => ({}));
      if (this.job !== job) return;
      this.status.hidden = false;
      this.status.querySelector("span").textContent = `Working: ${stage ?? "starting"}`;
      if (fraction == null) this.status.querySelector("progress").removeAttribute("value");
      else this.status.querySelector("progress").value = fraction;
      await pause(PATIENCE);
    }
  }

  cancel() {
    if (this.job === null) return;
    const query = new URLSearchParams({ token, job: this.job });
    const tell = () => call("/cancel", query, { method: "POST", keepalive: true }).catch(() => ({ found: true }));
    // The word can overtake the question that it is about.
    tell().then(({ found }) => found || pause(PATIENCE).then(tell));
    this.settle();
  }

  settle() {
    this.job = null;
    this.status.hidden = true;
    this.element.removeAttribute("aria-busy");
  }

  clear() {
    if (!this.element) return;
    this.cancel();
    this.isStale = true;
    this.element.setAttribute("aria-busy", "true");
    this.content.inert = true;
  }

  show(html) {
    const focused = this.content.contains(document.activeElement) ? document.activeElement.id : this.focused;
    const opened = all("details[open] > summary", this.content).map((summary) => summary.textContent);
    const searches = all("input[type=search]", this.content).map(({ id, value }) => [id, value]);
    this.content.innerHTML = html;
    this.content.inert = false;
    wake();
    for (const summary of all("summary", this.content)) summary.parentElement.open = opened.includes(summary.textContent);
    for (const [id, value] of searches.filter(([id, value]) => value && byId(id))) narrow(Object.assign(byId(id), { value }));
    if (focused) (byId(focused) ?? this.content.querySelector("#take, #done, #undo") ?? byId("back"))?.focus({ preventScroll: true });
    this.focused = null;
  }

  fail(words) {
    const message = Object.assign(document.createElement("p"), { className: "caveat", textContent: `${words} ` });
    message.setAttribute("role", "alert");
    message.append(Object.assign(document.createElement("button"), { textContent: "Try again", onclick: this.again }));
    this.content.replaceChildren(message);
    this.content.inert = false;
    return null;
  }
}

const slots = Object.fromEntries(
  ["advice", "case", "proof", "tipping", "walk", "policy", "cases", "saved"].map((part) => [part, new Slot(part)]),
);

// The address and the controls

function setControls() {
  for (const select of selects) {
    const usual = [...select.options].find((option) => option.defaultSelected).value;
    select.value = address.get(`s.${select.name}`) ?? usual;
  }
  if (byId("steps-left")) byId("steps-left").value = address.get("steps_left") ?? byId("steps-left").defaultValue;
  for (const row of all(".weight")) showWeight(row, Number(address.get(`w.${row.dataset.topic}`) ?? 1), true);
}

function setCase({ state, steps_left: left }) {
  for (const select of selects) {
    const isUsual = [...select.options].find((option) => option.defaultSelected).value === state[select.name];
    if (isUsual && selects.length > FEW_VARIABLES) address.delete(`s.${select.name}`);
    else address.set(`s.${select.name}`, state[select.name]);
  }
  if (left != null) address.set("steps_left", left);
}

const caseInControls = () => ({
  state: Object.fromEntries(selects.map((select) => [select.name, select.value])),
  steps_left: byId("steps-left")?.value,
});
const weightOf = (slider) => Number((10 ** slider.value).toPrecision(2));

function showWeight(row, weight, move) {
  const [slider, words] = [row.querySelector("input"), weight === 1 ? "as in the model" : `${weight} times as much`];
  if (move) slider.value = Math.max(Math.log10(weight), slider.min);
  row.querySelector("output").textContent = words;
  slider.setAttribute("aria-valuetext", words);
}

function forget(...prefixes) {
  for (const key of [...address.keys()]) if (prefixes.some((prefix) => key.startsWith(prefix))) address.delete(key);
}

// Asking

async function refresh(...changed) {
  history.replaceState(null, "", `?${address}`);
  adviceStands = false;
  document.title = "Explorer";
  for (const part of changed) slots[part].clear();
  if (changed.includes("tipping")) {
    showMarks({});
    for (const row of all(".weight")) showTipping(row, { text: "", weight: null });
  }
  if (changed.includes("cases") && byId("download")) byId("download").hidden = true;
  if (isDue("case")) loaders.case();
  const answer = await slots.advice.ask(() => refresh());
  if (!answer) return;
  adviceStands = true;
  showMarks(answer);
  document.title = document.querySelector("h1").textContent;
  byId("now")?.replaceChildren(document.title);
  catchUp();
}

const afterTheCase = () => refresh("case", "proof", "tipping", "walk", ...(slots.policy.job ? [] : ["policy"]));
const afterTheWeights = () => refresh("case", "proof", "tipping", "walk", "policy", "cases");

function showMarks({ deciding = [], hints = {}, impossible = [] }) {
  const unreachable = new Set(impossible.map(String));
  for (const row of all(".variable")) {
    const x = Number(row.dataset.number);
    row.classList.toggle("deciding", deciding.includes(x));
    row.querySelector(".hints").innerHTML = hints[x] ?? "";
    if (deciding.includes(x) && row.closest(".family")) row.closest(".family").open = true;
    for (const option of row.querySelector("select").options) {
      const isOut = unreachable.has(`${x},${option.index}`);
      if (isOut) option.label = `${option.text} (cannot be reached)`;
      else option.removeAttribute("label");
    }
  }
}

function showTipping(row, { text, weight }) {
  const [slider, mark] = row.querySelector(".track").children;
  const place = (Math.log10(weight) - slider.min) / (slider.max - slider.min);
  mark.hidden = !(weight && place >= 0 && place <= 1);
  row.querySelector(".note").textContent = weight && mark.hidden ? `${text} That is beyond the slider's range.` : text;
  mark.style.setProperty("--at", mark.hidden ? 0 : place);
}

// A part that takes long is worked out only once it is in view.
const inView = new Set();
const isDue = (part) => slots[part].element && slots[part].isStale;
const loaders = {
  case: () => slots.case.ask(loaders.case),
  proof: () => slots.proof.ask(loaders.proof),
  walk: (take) => slots.walk.ask(() => loaders.walk(), take ? { take } : {}),
  async policy() {
    // Finding the rules goes on while the case changes, but what they say of the case must be of the newest.
    const asked = `${address}`;
    if ((await slots.policy.ask(loaders.policy)) && asked !== `${address}`) loaders.policy();
  },
  async tipping() {
    for (const row of all(".weight").filter((row) => !row.querySelector(".note").textContent)) {
      const answer = await slots.tipping.ask(loaders.tipping, { topic: row.dataset.topic });
      if (!answer) return;
      showTipping(row, answer);
    }
  },
  async cases() {
    const [file] = byId("file").files;
    byId("download").hidden = true;
    const answer = file && (await slots.cases.ask(loaders.cases, {}, file));
    if (!answer) return;
    answersAsCsv = answer.csv;
    byId("download").hidden = false;
  },
};

function catchUp() {
  const wanted = [...inView, "walk", "cases", ...(byId("proof")?.open ? ["proof"] : [])];
  for (const part of wanted) if (adviceStands && isDue(part)) loaders[part]();
}

for (const [id, part] of [["weights", "tipping"], ["policy", "policy"]].filter(([id]) => byId(id))) {
  new IntersectionObserver((entries) => {
    inView[entries.at(-1).isIntersecting ? "add" : "delete"](part);
    catchUp();
  }).observe(byId(id));
}

function download(name, type, text) {
  const link = Object.assign(document.createElement("a"), { download: name });
  link.href = URL.createObjectURL(new Blob([text], { type }));
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

async function save() {
  const answer = await slots.saved.ask(save);
  if (answer) download("advice.html", "text/html", answer.page);
}

// Walking, and the table of cases

function showTrail(steps) {
  trail = steps;
  if (!byId("trail")) return;
  byId("trail").replaceChildren(...trail.map(({ words }) => Object.assign(document.createElement("li"), { textContent: words })));
  byId("way-back").hidden = !trail.length;
}

function goTo(next, steps) {
  showTrail(steps);
  setCase(next);
  address.delete("rival");
  setControls();
  afterTheCase();
}

function sortBy(heading) {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  const body = heading.closest("table").tBodies[0];
  const key = (row) => row.cells[heading.cellIndex].dataset.number ?? row.cells[heading.cellIndex].textContent;
  const order = (a, b) => (isNaN(a - b) ? a.localeCompare(b, undefined, { numeric: true }) : a - b);
  const rows = [...body.rows].map((row) => [key(row), row]);
  rows.sort(([a], [b]) => (a === "") - (b === "") || sign * order(a, b));
  body.replaceChildren(...rows.map(([, row]) => row));
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
}

// The history, where the state is hidden

const stepsSoFar = () => JSON.parse(byId("history").dataset.steps);

// The address changes only once the server has found the change possible.
async function amend(changes, button) {
  const before = `${address}`;
  const { error } = await put("step", new URLSearchParams([...address, ...Object.entries(changes)]));
  if (before !== `${address}`) return;
  Object.assign(byId("refusal"), { hidden: !error, textContent: error ? `${error} Nothing was changed.` : "" });
  if (error) return byId("refusal").scrollIntoView({ block: "nearest" });
  for (const [key, value] of Object.entries(changes)) address.set(key, value);
  address.delete("rival");
  slots[button.closest(".slot").dataset.part].focused = button.id;
  afterTheCase();
}

const addStep = (step, button) => amend({ history: JSON.stringify([...stepsSoFar(), step]) }, button);

// What each control does

const buttons = {
  save,
  download: () => download("advice.csv", "text/csv", `\ufeff${answersAsCsv}`),
  reset() {
    forget("w.");
    setControls();
    afterTheWeights();
  },
  restart() {
    forget("s.", "w.", "history", "steps_left", "rival", "event");
    showTrail([]);
    setControls();
    afterTheWeights();
  },
  back() {
    slots.walk.focused = trail.length > 1 ? "back" : "take";
    goTo(trail.at(-1).from, trail.slice(0, -1));
  },
  "add-step": (button) => addStep([byId("done").value, ...all(".seen").map((select) => select.value)], button),
  undo: (button) => amend({ history: JSON.stringify(stepsSoFar().slice(0, -1)) }, button),
  "set-start": (button) => amend(Object.fromEntries(all(".revealed").map(({ name, value }) => [`s.${name}`, value])), button),
  "add-event"() {
    const facts = all(".fact").map((select) => select.value).filter(Boolean);
    if (!facts.length) return all(".fact")[0].focus();
    address.append("event", facts.join(" & "));
    refresh();
  },
};

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (!button) return;
  if (button.dataset.step) {
    if (!slots.case.job && byId("history")) addStep(JSON.parse(button.dataset.step), button);
  } else if (button.dataset.words) {
    slots.walk.focused = button.id;
    goTo(JSON.parse(button.dataset.case), [...trail, { from: caseInControls(), words: button.dataset.words }]);
  } else if (button.dataset.case) {
    goTo(JSON.parse(button.dataset.case), []);
    document.querySelector("nav a").focus();
    scrollTo(0, 0);
  } else if (button.dataset.remove) {
    const kept = address.getAll("event").filter((event) => event !== button.dataset.remove);
    address.delete("event");
    for (const event of kept) address.append("event", event);
    refresh();
  } else if (button.className === "sort") sortBy(button.parentElement);
  else if (Object.hasOwn(buttons, button.id)) buttons[button.id](button);
});

document.addEventListener("input", ({ target }) => {
  if (target.type === "range") showWeight(target.closest(".weight"), weightOf(target));
});

document.addEventListener("change", ({ target }) => {
  if (selects.includes(target) || target.id === "steps-left") {
    showTrail([]);
    setCase(caseInControls());
    afterTheCase();
  } else if (target.type === "range") {
    address.set(`w.${target.closest(".weight").dataset.topic}`, weightOf(target));
    afterTheWeights();
  } else if (target.id === "rival") {
    address.set("rival", target.value);
    refresh("proof");
  } else if (target.id === "take") loaders.walk(target.value);
  else if (target.id === "file") loaders.cases();
});

byId("proof")?.addEventListener("toggle", catchUp);
byId("file")?.addEventListener("click", ({ target }) => (target.value = "")); // so that a mended file can be chosen again
addEventListener("pagehide", () => Object.values(slots).forEach((slot) => slot.cancel()));
setControls();
refresh();
