// The pages work without this script. It swaps them in place, animates the cards and adds the keys.
const $ = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const numberField = () => $("#move input:not([type=hidden])");
const DEAL_MS = 170, PATIENCE_MS = 400, AUTOMATIC_MS = 2000;
const ARROWS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };
const SAME_MOVE = { h: "t", t: "h" };
const PART_OF_A_NUMBER = /^[-+.,$0-9]$/;
let waiting = false, typedAhead = "", automatic;

async function visit(target, body) {
  if (waiting) return;
  waiting = true;
  typedAhead = "";
  clearTimeout(automatic);
  const slow = setTimeout(() => ($("#busy").hidden = false), PATIENCE_MS);
  $("#page").ariaBusy = true;
  try {
    const response = await fetch(target, { method: body ? "POST" : "GET", body });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const samePath = new URL(response.url).pathname === location.pathname;
    // A form's values stay out of the history, or Back would offer to replace the balance again.
    const address = response.url.replace(/(?<=\/new)\?.*/, "");
    if (response.ok && address !== location.href) history[samePath ? "replaceState" : "pushState"](null, "", address);
    show(page, samePath);
  } catch {
    const notice = Object.assign(document.createElement("p"), { className: "notice", role: "alert" });
    notice.textContent = "The table does not answer. Is the program that serves it still running?";
    $("header + .notice")?.remove();
    $("header").after(notice);
    scrollTo(0, 0);
  } finally {
    clearTimeout(slow);
    $("#busy").hidden = true;
    $("#page").ariaBusy = waiting = false;
  }
}

function show(page, samePath) {
  const lying = new Set(all("[data-card]").map((card) => card.dataset.card));
  const focused = document.activeElement.id, gridsScroll = $("#grids")?.scrollTop;
  const wasOver = Boolean($("#verdict"));
  const next = page.querySelector("#page"), toFocus = next.querySelector("[autofocus]");
  toFocus?.removeAttribute("autofocus");
  $("#page").replaceWith(next);
  document.title = page.title;
  const dealt = all(".felt .hand [data-card]").filter((card) => !lying.has(card.dataset.card));
  dealt.forEach((card, place) => (card.style.animation = `deal .3s ${place * DEAL_MS}ms backwards`));
  $("#page").style.setProperty("--dealing", `${dealt.length * DEAL_MS}ms`);
  $("#spoken").textContent = all("[data-spoken]").map((part) => part.textContent).join(" ");
  if (!samePath || $("header + .notice") || wasOver !== Boolean($("#verdict"))) scrollTo(0, 0);
  if ($(".opened")) $("#grids").scrollTop = gridsScroll;
  if (numberField()) numberField().value = typedAhead;
  settle(toFocus ?? $("#move") ?? document.getElementById(focused), dealt.length);
}

function settle(toFocus, cardsDealt) {
  // On a touch screen, a keyboard would rise over the chips that there are to tap.
  const hasChips = toFocus?.matches("#move input") && $("#move button[value]");
  if (!(hasChips && matchMedia("(hover: none)").matches)) toFocus?.focus({ preventScroll: true });
  if ($(".opened") || $("#grids")?.scrollHeight > $("#grids")?.clientHeight) {
    $(".grid [aria-current]")?.scrollIntoView({ block: "nearest" });
  }
  if ($("[data-automatic]")) automatic = setTimeout(answer, AUTOMATIC_MS + cardsDealt * DEAL_MS, "");
}

function answer(action) {
  visit($("#move").getAttribute("action"), new URLSearchParams({ turn: $("#move").turn.value, action }));
}

// A letter plays only a choice that is on show, so the key of an earlier move does nothing.
function typeKey(key) {
  const offered = all("#move button[value], .extras [name=action]").map((button) => button.value);
  const action = [key, SAME_MOVE[key]].find((one) => offered.includes(one));
  if (action) answer(action);
}

function moveInChart(cell, [down, across]) {
  const { rows } = cell.closest("table");
  let row = cell.parentNode.rowIndex + down, column = cell.cellIndex + across;
  for (; rows[row]?.cells[column]; row += down, column += across) {
    const link = rows[row].cells[column].querySelector("a[href]");
    if (link) return link.focus();
  }
}

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const cell = event.target.closest(".grid td"), typing = event.target.matches("#move input");
  if (cell && event.key in ARROWS) moveInChart(cell, ARROWS[event.key]);
  else if (!$("#move")) return;
  else if (event.repeat) return event.key === "Enter" && event.preventDefault();
  // The start of a number may be typed before its field has arrived, and must not be lost.
  else if (PART_OF_A_NUMBER.test(event.key) && waiting) typedAhead += event.key;
  else if (PART_OF_A_NUMBER.test(event.key)) return numberField()?.focus();
  else if (/^[a-z?]$/i.test(event.key) && !(typing && event.target.value)) typeKey(event.key.toLowerCase());
  else return;
  event.preventDefault();
});

addEventListener("click", (event) => {
  const link = event.target.closest("a[href]");
  // By the second click of a double click, the button under the pointer may belong to the next turn.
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

// These choices decide what else a form can offer, so the server draws the form again.
addEventListener("change", ({ target }) => {
  if (!target.matches("[data-refresh]")) return;
  visit(`${target.form.getAttribute("action")}?${new URLSearchParams(new FormData(target.form))}`);
});

addEventListener("popstate", () => visit(location.href));
settle($("[autofocus]") ? null : $("#move"), 0);
