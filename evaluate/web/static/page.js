// The pages work without this script. It swaps them in place, animates cards and adds the keys.
const $ = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const DEAL_MS = 170, PATIENCE_MS = 400, AUTOMATIC_MS = 2000, TYPING_MS = 900;
const ARROWS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };
let waiting = false, automatic, digits = "", lastDigit = 0;

async function visit(address, body) {
  if (waiting) return;
  waiting = true;
  clearTimeout(automatic);
  const slow = setTimeout(() => ($("#busy").hidden = false), PATIENCE_MS);
  $("#page").ariaBusy = true;
  try {
    const response = await fetch(address, { method: body ? "POST" : "GET", body });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (response.ok && response.url !== location.href) history.pushState(null, "", response.url);
    show(page);
  } catch {
    const notice = Object.assign(document.createElement("p"), { className: "notice", role: "alert" });
    notice.textContent = "The table does not answer. Is blackjack --web still running?";
    $("header + .notice")?.remove();
    $("header").after(notice);
  } finally {
    clearTimeout(slow);
    $("#busy").hidden = true;
    $("#page").ariaBusy = waiting = false;
  }
}

function show(page) {
  const lying = new Set(all("[data-card]").map((card) => card.dataset.card));
  const focused = document.activeElement.id, sameView = document.title === page.title;
  const next = page.querySelector("#page"), toFocus = next.querySelector("[autofocus]");
  toFocus?.removeAttribute("autofocus");
  $("#page").replaceWith(next);
  document.title = page.title;
  const dealt = all(".hand [data-card]").filter((card) => !lying.has(card.dataset.card));
  dealt.forEach((card, place) => (card.style.animation = `deal .3s ${place * DEAL_MS}ms backwards`));
  $("#page").style.setProperty("--dealing", `${dealt.length * DEAL_MS}ms`);
  $("#spoken").textContent = all("[data-spoken]").map((part) => part.textContent).join(" ");
  if (!sameView) scrollTo(0, 0);
  settle(toFocus ?? $("#move") ?? document.getElementById(focused), dealt.length);
}

function settle(toFocus, cardsDealt) {
  toFocus?.focus({ preventScroll: true });
  if ($("[data-automatic]")) automatic = setTimeout(answer, AUTOMATIC_MS + cardsDealt * DEAL_MS, "");
}

function answer(action) {
  visit($("#move").getAttribute("action"), new URLSearchParams({ turn: $("#move").turn.value, action }));
}

// A number is typed and then entered, as in the terminal.
function typeDigit(event) {
  digits = (event.timeStamp - lastDigit < TYPING_MS ? digits : "") + event.key;
  lastDigit = event.timeStamp;
  const buttonFor = (number) => $(`#move button[value="${number}"]`);
  if (!buttonFor(digits)) digits = event.key;
  buttonFor(digits)?.focus();
}

function moveInChart(cell, [down, across]) {
  const { rows } = cell.closest("table");
  let row = cell.parentNode.rowIndex + down, column = cell.cellIndex + across;
  for (; rows[row]?.cells[column]; row += down, column += across) {
    const link = rows[row].cells[column].querySelector("a");
    if (link) return link.focus();
  }
}

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const cell = event.target.closest(".grid td"), typing = event.target.matches("input, select");
  if (cell && event.key in ARROWS) moveInChart(cell, ARROWS[event.key]);
  else if (!$("#move") || (typing && event.key !== "?")) return;
  else if (event.repeat) return event.key === "Enter" && event.preventDefault();
  else if (/^[0-9]$/.test(event.key)) typeDigit(event);
  else if (/^[sthdprynq?]$/i.test(event.key)) answer(event.key);
  else return;
  event.preventDefault();
});

addEventListener("click", (event) => {
  const link = event.target.closest("a[href]");
  // By its second click, the button of a double click may already belong to the next turn.
  if (event.detail > 1 && event.target.closest("button")) event.preventDefault();
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  visit(link.href);
});

addEventListener("submit", (event) => {
  event.preventDefault();
  const form = event.target, address = form.getAttribute("action");
  const fields = new URLSearchParams(new FormData(form, event.submitter));
  if (form.method === "post") visit(address, fields);
  else visit(`${address}?${fields}`);
});

addEventListener("popstate", () => visit(location.href));
settle($("[autofocus]") ? null : $("#move"), 0);
