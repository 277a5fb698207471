"use strict";
// What every page does, with or without a server. With no script, a saved page shows each comparison in turn.
const byId = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

function showComparison() {
  const panels = all(".panel");
  for (const panel of panels) panel.hidden = panels.length > 1 && panel.dataset.rival !== byId("rival").value;
}

function wake() {
  for (const menu of all(".menu")) menu.hidden = false;
  showComparison();
}

function matches(search, text) {
  return search.value.toLowerCase().split(/\s+/).every((word) => text.toLowerCase().includes(word));
}

function narrow(search) {
  if (search.dataset.narrows) {
    const menu = byId(search.dataset.narrows);
    for (const option of menu.options) option.hidden = !matches(search, `${option.text} ${option.value}`);
    for (const group of all("optgroup", menu)) group.hidden = all("option", group).every((option) => option.hidden);
    return;
  }
  for (const row of all(".variable")) row.hidden = !matches(search, `${row.querySelector("select")?.name ?? ""} ${row.textContent}`);
  for (const family of all(".family")) {
    family.hidden = all(".variable", family).every((row) => row.hidden);
    family.open ||= search.value !== "";
  }
}

document.addEventListener("input", ({ target }) => target.type === "search" && narrow(target));
document.addEventListener("change", ({ target }) => target.id === "rival" && showComparison());
wake();
