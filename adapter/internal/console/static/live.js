// This script only improves pages that work without it: it refreshes them in place, and counts ticked rows.
"use strict";

// update makes a node like its fresh copy. It keeps each element that it can, and leaves
// fields alone, so that what the user has typed, ticked or focused stays.
function update(node, fresh) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.nodeValue !== fresh.nodeValue) node.nodeValue = fresh.nodeValue;
    return;
  }
  if (node.matches("input:not([type=hidden]), select, [data-own]") || node.isEqualNode(fresh)) return;
  for (const { name } of [...node.attributes]) {
    if (!fresh.hasAttribute(name) && name !== "open") node.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  updateChildren(node, fresh);
}

function updateChildren(node, fresh) {
  const old = new Map();
  for (const child of node.childNodes) old.set(keyOf(child), [...old.get(keyOf(child)) ?? [], child]);
  const wanted = [...fresh.childNodes].map((child) => {
    const match = old.get(keyOf(child))?.shift();
    if (match) update(match, child);
    return match ?? child;
  });
  for (const unmatched of old.values()) unmatched.forEach((child) => child.remove());
  wanted.forEach((child, i) => {
    if (node.childNodes[i] !== child) node.insertBefore(child, node.childNodes[i] ?? null);
  });
}

function keyOf(node) {
  if (node.nodeType !== Node.ELEMENT_NODE) return node.nodeName;
  const names = node.matches("input") ? ["type", "name"] : ["id", "data-key"];
  return [node.nodeName, node.classList[0], ...names.map((name) => node.getAttribute(name))].join(" ");
}

let paused = false;
let updated = new Date();

function warn(reason) {
  const notice = document.getElementById("stale");
  notice.hidden = !reason;
  notice.firstElementChild.textContent = `This page is from ${updated.toISOString().slice(11, 19)}. ${reason}`;
  showControls();
}

// A change would undo a selection of text, which somebody is about to copy.
const isPaused = () => paused || getSelection().type === "Range" && !document.activeElement.matches("input");
const isHeld = () => document.hidden || isPaused();

async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(30000) });
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  if (response.status === 401) return warn("Your login has ended.");
  if (!response.ok) return warn(fresh.getElementById("error")?.textContent ?? `The answer was ${response.status}.`);
  if (isHeld()) return;
  const focused = document.activeElement;
  update(document.body, fresh.body);
  if (document.activeElement !== focused) focused.focus({ preventScroll: true }); // its row has moved
  document.title = fresh.title;
  updated = new Date();
  warn("");
}

async function keepFresh() {
  let took = 0;
  while (document.body.dataset.refresh) {
    // A page that is slow to make is asked for less often.
    await new Promise((resolve) => setTimeout(resolve, Math.max(document.body.dataset.refresh, 5 * took)));
    const began = performance.now();
    if (!isHeld()) await refresh().catch(() => warn("The broker does not answer."));
    took = Math.min(performance.now() - began, 6000);
  }
}

function showControls() {
  const pause = document.getElementById("pause");
  pause.hidden = !document.body.dataset.refresh || !document.getElementById("stale").hidden;
  pause.textContent = isPaused() ? "Paused" : "Live";
  pause.setAttribute("aria-pressed", isPaused());
  for (const form of document.querySelectorAll("form.ticks")) {
    const boxes = [...form.querySelectorAll("tbody input")];
    const ticked = boxes.filter((box) => box.checked).length;
    for (const button of form.querySelectorAll(".ticked button")) button.disabled = ticked === 0;
    for (const label of form.querySelectorAll(".ticked output")) label.textContent = `${ticked} ticked`;
    for (const all of form.querySelectorAll("thead input")) {
      all.hidden = false;
      all.checked = ticked > 0 && ticked === boxes.length;
    }
  }
}

document.addEventListener("change", ({ target }) => {
  if (target.matches("thead input")) {
    for (const box of target.form.querySelectorAll("tbody input")) box.checked = target.checked;
  }
  showControls();
});

document.getElementById("pause").addEventListener("click", () => {
  paused = !isPaused();
  getSelection().empty();
  showControls();
});
document.addEventListener("selectionchange", showControls);

// The second click of a double click may land on the next page, where "Start sending" has taken the place of "Stop sending".
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("form[method=post] button")) event.preventDefault();
});

// A form that is sent again would find the work done, and show an error in place of the outcome.
let lastPost = -Infinity;
document.addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  if (event.timeStamp - lastPost < 1000) event.preventDefault();
  else lastPost = event.timeStamp;
});

// Going back restores the ticks after this script has run.
addEventListener("pageshow", showControls);
showControls();
keepFresh();
