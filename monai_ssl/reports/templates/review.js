"use strict";
const form = document.getElementById("controls");
const previousButton = document.getElementById("previous");
const nextButton = document.getElementById("next");
const caseList = document.getElementById("cases");
const PAGE_SIZE = Number(caseList.dataset.pageSize);
const nameCollator = new Intl.Collator(undefined, { numeric: true });
let allCases = [];
let matchingCases = [];
let pageStart = 0;

function readCases() {
  return Array.from(document.querySelectorAll("template"), (template, rank) => {
    const { name, dice, flags, sizes } = template.dataset;
    return { template, rank, name, dice: Number(dice), flags: JSON.parse(flags), sizes: JSON.parse(sizes) };
  });
}

function matchesFilters({ name, dice, flags }) {
  const { query, filter, maxDice } = form.elements;
  const matchesFlag = {
    all: true,
    flagged: flags.length > 0,
    unflagged: flags.length === 0,
    flag: flags.includes(filter.selectedOptions[0].dataset.flag),
  }[filter.value];
  const matchesQuery = [name, ...flags].some((text) => text.toLowerCase().includes(query.value.trim().toLowerCase()));
  return matchesFlag && matchesQuery && !(dice > maxDice.valueAsNumber);
}

function compareCases(first, second) {
  const order = form.elements.order.value;
  if (order === "name") return nameCollator.compare(first.name, second.name);
  if (order === "rank" || order === "dice") return first[order] - second[order];
  return first.sizes[order] - second.sizes[order];
}

function showPage(start) {
  pageStart = start;
  const pageCases = matchingCases.slice(start, start + PAGE_SIZE);
  const end = start + pageCases.length;
  caseList.replaceChildren(...pageCases.map(({ template }) => document.importNode(template.content, true)));
  // A button with the disabled attribute would lose the keyboard focus.
  previousButton.ariaDisabled = start === 0;
  nextButton.ariaDisabled = end === matchingCases.length;
  const flaggedCount = allCases.filter(({ flags }) => flags.length).length;
  const range = pageCases.length ? `Cases ${start + 1} to ${end} of ${matchingCases.length}` : "No case matches";
  const summary = `${range} (${allCases.length} in total, ${flaggedCount} flagged)`;
  document.getElementById("status").textContent = document.readyState === "loading" ? "Loading more cases…" : summary;
}

function loadCases() {
  allCases = readCases();
  applyControls();
}

function applyControls() {
  matchingCases = allCases.filter(matchesFilters).sort(compareCases);
  if (form.elements.reverse.checked) matchingCases.reverse();
  showPage(0);
}

for (const [button, offset] of [[previousButton, -PAGE_SIZE], [nextButton, PAGE_SIZE]]) {
  button.addEventListener("click", () => {
    if (button.ariaDisabled === "true") return;
    showPage(pageStart + offset);
    scrollTo(0, 0);
  });
}
form.addEventListener("input", applyControls);
form.addEventListener("submit", (event) => event.preventDefault());
document.addEventListener("DOMContentLoaded", loadCases);
loadCases();
