// Pages are made by the server. This adds what needs no new page. Users' text is only ever set as text.
const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const make = (tag, facts) => Object.assign(document.createElement(tag), facts);
const fieldsOf = (form) => new URLSearchParams(new FormData(form));
const pause = (ms) => new Promise((done) => setTimeout(done, ms));

async function request(address, options = {}) {
  const reply = await fetch(address, { ...options, headers: { "X-Part": "1" } }).catch(() => {
    throw Error("The workbench has stopped. Start it again, and open the address that it prints.");
  });
  if (!reply.ok) throw Error(await reply.text());
  return reply;
}

const post = (address, fields) => request(address, { method: "POST", body: new URLSearchParams(fields) });
const complain = (error) => Object.assign(one("#trouble"), { textContent: error.message, hidden: false });

// Puts a part of a page in its place, unless a later one has been asked for by then.
async function fill(place, coming) {
  const turn = (place.turn = Symbol());
  place.ariaBusy = true;
  const html = await coming.then((reply) => reply.text(), (error) => make("p", { className: "notice bad", textContent: error.message }).outerHTML);
  if (place.turn !== turn) return;
  if (place.html !== html) place.innerHTML = place.html = html;
  place.ariaBusy = false;
}

for (const place of all("[data-load]")) fill(place, request(place.dataset.load));
for (const control of all("[data-submit]")) control.onchange = () => control.form.submit();
for (const button of all("[data-back]")) button.onclick = () => history.back();
for (const button of all("[data-confirm]")) button.onclick = () => confirm(button.dataset.confirm);

function start(drop) {
  async function send(files) {
    let last;
    for (const file of files) {
      if (file.size > drop.dataset.most) throw Error(`${file.name} is over the limit. Split it, or remove unused columns.`);
      one("b", drop).textContent = `Adding ${file.name}…`;
      last = await (await request(`/upload?${new URLSearchParams({ name: file.name })}`, { method: "PUT", body: file })).json();
    }
    if (last) location.reload();
  }
  one("input", drop).onchange = (event) => send([...event.target.files]).catch(complain);
  document.ondragleave = () => drop.classList.remove("over");
  document.ondragover = (event) => {
    event.preventDefault();
    drop.classList.add("over");
  };
  document.ondrop = (event) => {
    event.preventDefault();
    send([...event.dataTransfer.files]).catch(complain);
  };
}

function data(table) {
  const state = one("#rows"), findings = one("#findings");
  const columnOf = { swapped: "label", duplicate: "text", target: "target" };
  let edits = Promise.resolve();

  async function look() {
    if (!findings) return;
    await fill(findings, post("/look", fieldsOf(state)));
    for (const cell of all(".flagged", table)) {
      cell.classList.remove("flagged");
      all("small", cell).forEach((note) => note.remove());
    }
    for (const cell of all(".score", table)) cell.textContent = "";
    for (const found of all("[data-at]", findings)) {
      const row = one(`#row-${found.dataset.at}`);
      if (!row) continue;
      if (found.localName === "data") one(".score", row).append(`${found.value} `);
      else {
        const cell = one(`[data-roles~=${columnOf[found.dataset.kind] ?? "text"}]`, row) ?? one("[data-roles]", row);
        cell.classList.add("flagged");
        cell.append(make("small", { textContent: one("span", found).textContent }));
      }
    }
  }

  async function save(input) {
    const fields = { ...Object.fromEntries(fieldsOf(state)), ...input.dataset, value: input.value };
    const { file, version } = await (await post("/edit", fields)).json();
    if (file !== fields.file) one("select[name=file]").prepend(new Option(file));
    for (const field of all("[name=file]")) field.value = file;
    for (const field of all("[name=version]")) field.value = version;
    const address = new URL(location);
    address.searchParams.set("file", file);
    history.replaceState(null, "", address);
    one("#undo").disabled = false;
    one("#saved").textContent = `Saved in ${file}.`;
    look();
  }

  table.onchange = ({ target }) => {
    if (target.dataset.row) edits = edits.then(() => save(target)).catch(complain);
  };
  table.onkeydown = ({ target, key }) => {
    const row = target.dataset.row && target.closest("tr");
    const next = row && { Enter: row.nextElementSibling, ArrowDown: row.nextElementSibling, ArrowUp: row.previousElementSibling }[key];
    if (next) one(`[data-column="${target.dataset.column}"]`, next).focus();
  };
  // A click on a button first ends the edit of a cell, whose reply brings the new version.
  document.onsubmit = async (event) => {
    if (event.target.isReady) return;
    event.preventDefault();
    await edits;
    await pause(0);
    event.target.isReady = true;
    event.target.requestSubmit(event.submitter);
  };
  look();
}

function attempt(form) {
  const place = one("#tried");
  async function show() {
    const { text, model } = Object.fromEntries(fieldsOf(form));
    history.replaceState(null, "", `?${new URLSearchParams({ text, model })}`);
    let isDone = false;
    const coming = fill(place, post("/attempt", { text, model })).then(() => (isDone = true));
    for (await Promise.race([coming, pause(600)]); !isDone; await Promise.race([coming, pause(500)])) {
      const words = await (await request("/waiting")).text();
      if (!isDone) place.replaceChildren(make("p", { className: "empty", textContent: (place.html = words) }));
    }
    for (const table of all(".words")) table.dir = /[\p{sc=Hebrew}\p{sc=Arabic}]/u.test(table.dataset.text) ? "rtl" : "ltr";
  }
  form.onsubmit = (event) => {
    if (event.submitter?.name === "keep") return;
    event.preventDefault();
    show().catch(complain);
  };
  if ("now" in place.dataset) show().catch(complain);
}

function ask(form) {
  const preview = () => fill(one("#preview"), post("/preview", fieldsOf(form)));
  // Another file has other columns to offer.
  async function refresh(at) {
    form.ariaBusy = true;
    const address = `/ask?${fieldsOf(form)}`, turn = (form.turn = Symbol());
    const fresh = new DOMParser().parseFromString(await (await request(address)).text(), "text/html");
    if (form.turn !== turn) return;
    one("[name=_version]", fresh).value = one("[name=_version]").value;
    form.replaceChildren(...one("#ask", fresh).children);
    all("[data-refresh]")[at]?.focus();
    form.ariaBusy = false;
    preview();
  }
  form.onchange = ({ target }) => {
    if ("refresh" in target.dataset) return refresh(all("[data-refresh]").indexOf(target)).catch(complain);
    const boxes = target.closest("[data-repeated]");
    if (boxes?.lastElementChild.value) {
      const more = Object.assign(boxes.appendChild(target.cloneNode(true)), { value: "", placeholder: "Add another…" });
      if (more.options) more.options[0].text = "Add another…";
    }
    preview();
  };
  preview();
}

async function runs(place) {
  while (one("[data-busy]", place)) {
    await pause(300);
    const focused = document.activeElement.id;
    await fill(place, request("/runs?part=1"));
    if (focused) document.getElementById(focused)?.focus();
  }
  one("nav [aria-current] small").textContent = "Progress";
}

// The report runs no script of its own. From here its rows and points are made to lead to their sentences.
async function report(frame) {
  if (!frame.contentDocument?.querySelector("footer")) await new Promise((done) => (frame.onload = done));
  const page = frame.contentDocument, { name } = frame.dataset;
  new ResizeObserver(() => (frame.style.height = `${page.documentElement.offsetHeight + 4}px`)).observe(page.documentElement);
  if (!name) return;

  function lead(element, cells) {
    const show = async () => {
      await fill(one("#sentences"), post("/sentences", { name, cells: JSON.stringify(cells) }));
      one("dialog").showModal();
    };
    element.tabIndex = 0;
    element.style.cursor = "pointer";
    element.addEventListener("click", show);
    element.addEventListener("keydown", (event) => event.key === "Enter" && show());
  }

  for (const table of all("table", page)) {
    const titles = all("thead th", table).map((cell) => cell.textContent);
    for (const row of all("tbody tr", table)) lead(row, Object.fromEntries([...row.cells].map((cell, at) => [titles[at], cell.textContent])));
  }
  for (const mark of all(".map path", page)) lead(mark, { sentence: mark.textContent.replace(/^.*?: /s, "") });
  const figures = await (await post("/points", { name })).json();
  for (const image of all("img[data-figure]", page)) {
    const holder = make("div");
    holder.style.position = "relative";
    image.style.display = "block";
    image.replaceWith(holder);
    holder.append(image);
    for (const { x, y, cells } of figures[image.dataset.figure] ?? []) {
      const spot = holder.appendChild(make("span", { className: "point", title: Object.values(cells).join(", ") }));
      Object.assign(spot.style, { position: "absolute", left: `${100 * x}%`, top: `${100 * y}%`, width: "14px", height: "14px", margin: "-7px" });
      lead(spot, cells);
      spot.tabIndex = -1; // the tables have the same rows
    }
  }
}

const screens = { ".drop": start, "#cells": data, "#try": attempt, "#ask": ask, "#runs": runs, "#report": report };
for (const [selector, enliven] of Object.entries(screens)) {
  if (one(selector)) Promise.resolve(enliven(one(selector))).catch(complain);
}
