"""The browser's view, on a real server of this process and in a real Chromium."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from blackjack_env import Recorder, Rules, solve
from blackjack_env.rules import PRESETS
from evaluate.game.setup import open_game
from evaluate.play import main
from evaluate.web import pages
from evaluate.web.chart_page import ChartPage
from evaluate.web.menu import PLACES, Menu
from evaluate.web.server import HOST, listen, server

REPOSITORY = Path(__file__).parents[2]
A_RUN = REPOSITORY / "tests" / "released" / "samples" / "recorded"
OFFLINE = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


class Site:
    def __init__(self, port):
        self.port, self.address = port, f"http://{HOST}:{port}"

    def request(self, path, form=None, headers=()):
        with closing(HTTPConnection(HOST, self.port)) as connection:
            body = None if form is None else urlencode(form)
            connection.request("GET" if form is None else "POST", path, body, dict(headers))
            response = connection.getresponse()
            return response.status, response.read().decode()

    def html(self, path="/play"):
        return self.request(path)[1]

    def form(self, action):
        return {"turn": re.search(r'name="turn" value="(\w+)"', self.html())[1], "action": action}


@pytest.fixture
def serve(flags_of, open_, monkeypatch):
    """Serves a game on a free port. `cards` stacks its first round."""
    running = []

    def start(flags="", cards=""):
        with monkeypatch.context() as patch:
            patch.setattr(pages, "open_game", lambda _: open_(f"--web {flags}", cards))
            site, listener = server(pages.Pages(flags_of(f"--web {flags}"))), listen(0)
        running.append((site, threading.Thread(target=site.run, args=[[listener]])))
        running[-1][1].start()
        return Site(listener.getsockname()[1])

    yield start
    for site, thread in running:
        site.should_exit = True
        thread.join()


@pytest.fixture(scope="module")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        pytest.skip("needs Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE.split())


@pytest.fixture
def visit(browser):
    """Opens a tab, in which no script may fail and nothing may come from another host."""
    context, errors = browser.new_context(reduced_motion="reduce"), []
    context.set_default_timeout(120_000)
    expect.set_options(timeout=120_000)  # the solver may have to be compiled

    def open_tab(site, path="/"):
        tab = context.new_page()
        tab.on("pageerror", lambda error: errors.append(error))
        tab.on("console", lambda line: "Security Policy" in line.text and errors.append(line.text))
        tab.goto(site.address + path)
        return tab

    yield open_tab
    context.close()
    assert errors == []


def press(tab, *keys):
    for key in keys:
        tab.keyboard.press(key)
        tab.wait_for_selector("#page:not([aria-busy=true])")


def cards_on(tab):
    return [card.get_attribute("aria-label") for card in tab.locator(".own .card").all()]


def fits_a_phone(tab):
    tab.set_viewport_size({"width": 360, "height": 700})
    return tab.evaluate("document.documentElement.scrollWidth") <= 360


def in_view(tab, *selectors):
    """Return whether each part lies wholly in the window, with nothing on top of it."""
    script = """part => {
        const { x, y, width, height } = part.getBoundingClientRect();
        const shown = (y) => part.contains(document.elementFromPoint(x + width / 2, y));
        return shown(y + 2) && shown(y + height - 2);
    }"""
    return all(tab.locator(selector).first.evaluate(script) for selector in selectors)


def choose(tab, action):
    with tab.expect_response(lambda response: response.ok):
        action()
    tab.wait_for_selector("#page:not([aria-busy=true])")


def test_a_match_by_the_keys_with_the_coach_and_the_plot(serve, visit, query):
    tab = visit(serve("--against optimal --coach", "T T 6 9 5"))
    assert cards_on(tab)[-1] == "face down"
    press(tab, "t")
    expect(tab.locator("#advice")).to_contain_text(
        "That gave away 0.145 bets. optimal would stick."
    )
    bars = [" ".join(row.split()) for row in tab.locator(".bars tbody tr").all_inner_texts()]
    assert bars == ["Stickbest \N{MINUS SIGN}0.422 100%", "Twistplayed \N{MINUS SIGN}0.567 ·"]
    press(tab, "s")
    expect(tab.locator(".own .results")).to_have_text("You win: 21 beats the dealer's 19.")
    expect(tab.locator(".rival .results")).to_contain_text("his 19 beats optimal's 16")
    # Best play wins 0.055 a round, and the twist gave away 0.145.
    expect(tab.locator("#luck tbody tr").first).to_have_text("You +1.00\N{MINUS SIGN}0.09 +1.09")
    assert query("SELECT reward FROM rounds") == [(1,)]
    assert fits_a_phone(tab)
    press(tab, "q")
    expect(tab.locator("#verdict")).to_contain_text("On decisions, optimal wins by 0.145 bets.")


def test_bets_insurance_and_a_split_by_the_keys(serve, visit):
    tab = visit(
        serve("--rules european --bets 1,2,12 --insurance true --bankroll 50", "8 A 8 7 K 9")
    )
    press(tab, "1", "2", "Enter", "y", "p", "s", "s")
    expect(tab.locator(".results")).to_contain_text("You end the round down $18.")
    expect(tab.locator(".purse")).to_have_text("$32")
    assert fits_a_phone(tab)


def test_a_double_click_a_reload_and_a_second_tab_play_one_move(serve, visit):
    site = serve("--rules sutton-barto", "2 T 2 9 2 2 2")
    first, second = visit(site), visit(site)
    first.locator("button[value=t]").dblclick(delay=150)
    first.reload()
    assert len(cards_on(first)) == 5
    press(second, "t")
    expect(second.get_by_role("alert")).to_contain_text("nothing was played")
    assert cards_on(second) == cards_on(first)


def test_a_new_game_in_the_dealers_chair(serve, visit):
    tab = visit(serve())
    assert fits_a_phone(tab)
    tab.get_by_role("link", name="New game").click()
    choose(tab, tab.get_by_label("Be the dealer").check)
    tab.get_by_label("Seed").fill("soon")
    tab.get_by_role("button", name="Sit down").click()
    expect(tab.get_by_role("alert")).to_contain_text("The seed must be a whole number")
    assert in_view(tab, "[role=alert]")
    tab.get_by_label("Seed").fill("1")
    tab.get_by_role("button", name="Sit down").click()
    expect(tab.locator("h1")).to_have_text("twist, dealing to optimal")
    assert cards_on(tab)[:2] == ["face down"] * 2 and in_view(tab, ".felt", "#move")


def test_a_wrong_cell_opens_its_values_and_deals_that_hand(serve, visit, query):
    tab = visit(serve("--watch stick-on-17"), "/chart")
    tab.get_by_title("hard 16 v 9").first.focus()
    press(tab, "ArrowRight", "Enter")
    expect(tab.locator("#details")).to_contain_text("The best move is stick, not twist.")
    expect(tab.locator("#details .best")).to_contain_text("\N{MINUS SIGN}0.422")
    assert fits_a_phone(tab)
    tab.get_by_role("button", name="Deal me this hand").click()
    expect(tab.locator(".in-play .total")).to_have_text("16")
    press(tab, "s")
    assert query("SELECT observation, action FROM decisions") == [("[16, 0, 10, 0]", 0)]
    tab.goto(tab.url.replace("/drill", "/chart?policy=human"))
    expect(tab.locator(".grid [data-move=stick]")).to_have_count(1)


def test_the_count_drill_and_slow_work(serve, visit, monkeypatch):
    tab, released, real = visit(serve(), "/drill"), threading.Event(), pages.open_game
    monkeypatch.setattr(pages, "open_game", lambda flags: released.wait(60) and real(flags))
    tab.get_by_role("button", name="Drill the count").click()
    expect(tab.locator("#busy")).to_be_visible()
    released.set()
    expect(tab.locator("#busy")).to_be_hidden()
    press(tab, "Enter", "9", "9", "Enter")
    expect(tab.locator(".marking")).to_contain_text("Not +99: the running count is")
    expect(tab.locator(".results")).not_to_contain_text("count")


def test_a_runs_name_stays_text_beside_its_learning_curve(serve, visit):
    name = "<img src=x onerror=oops()>&'"
    shutil.copytree(A_RUN, Path("runs", name))
    tab = visit(serve(), "/chart")
    tab.get_by_label("Policy").select_option(f"runs/{name}")
    expect(tab.locator("h1")).to_contain_text(name)
    assert tab.locator("#curve .y-tick").count() >= 3 and in_view(tab, "#curve")


def test_no_habit_wipes_a_verdict_or_a_balance(serve, visit):
    site = serve("--rules vegas --bankroll 200 --rounds 1 --against basic", "T T T 8")
    tab = visit(site)
    press(tab, *"199", "Enter")
    moves = tab.locator("#move").bounding_box()
    press(tab, "s", "Enter", " ", *"shyn")
    tab.mouse.click(moves["x"] + moves["width"] / 2, moves["y"] + moves["height"] / 2)
    expect(tab.locator(".headlines")).to_contain_text("On results, it is a draw.")
    assert in_view(tab, ".headlines", "#luck .plot", "#luck .standings")
    assert "--" not in tab.locator("#page").inner_text()
    assert 'value="200"' not in site.html("/play/new")
    tab.get_by_role("button", name="Play again").click()
    expect(tab.locator("#prompt")).to_have_text("You have $399. Your bet?")


@pytest.mark.parametrize(
    ("flags", "shown"), [("", "You have $35."), ("--bankroll none", "Stick or")]
)
def test_playing_again_keeps_to_money_or_to_none(serve, play, flags, shown):
    play("--rules sutton-barto --bankroll 30", ["5", "s"], "T T T 8")
    site = serve(f"--rules sutton-barto {flags}")
    site.request("/play", site.form("q"))
    site.request("/play", site.form("") | {"again": ""})
    assert shown in site.html()


def test_no_button_or_key_among_the_moves_ends_the_game(serve, visit):
    tab = visit(serve("", "T T 6 9 9"))
    press(tab, "t", "t", "n")
    assert tab.locator("#move button").all_text_contents() == ["Deal" + "y"]
    expect(tab.get_by_role("alert")).to_have_count(0)


def test_a_typed_bet_is_placed_whole_or_refused(serve, visit):
    tab = visit(serve("--rules gambler-bets", "T T T 8"))
    for typed in ("10", "25", "5"):
        press(tab, *typed, "Enter")
        expect(tab.get_by_role("alert")).to_have_text("You can bet 1, 2, 4 or 8.")
    press(tab, "4", "Enter", "s")
    expect(tab.locator(".progress")).to_have_text("You 12 of 25 chips")


def test_the_start_of_a_typed_bet_is_never_lost(serve, visit):
    tab = visit(serve("--rules sutton-barto --bankroll 100", "T T T 8"))
    tab.locator(".felt").click()
    press(tab, ".", "5", "Enter", "s")
    expect(tab.locator(".purse")).to_have_text("$100.50")
    held = []
    tab.route("**/play", lambda request: held.append(request), times=1)
    for key in ("Enter", "2"):
        tab.keyboard.press(key)
    while not held:
        tab.wait_for_timeout(10)
    choose(tab, held[0].continue_)
    press(tab, "5")
    expect(tab.get_by_role("textbox")).to_have_value("25")


def test_going_back_to_the_form_does_not_offer_the_old_bankroll(serve, visit):
    tab = visit(serve(), "/play/new")
    tab.get_by_label("Bankroll").fill("300")
    choose(tab, tab.get_by_label("Play a match").check)
    choose(tab, tab.get_by_role("button", name="Sit down").click)
    tab.go_back()
    expect(tab.get_by_label("Bankroll")).to_have_value("")


def test_keep_dealing_pauses_a_watched_game_of_so_many_rounds(serve):
    site = serve("--watch optimal --rounds 9")
    assert "data-automatic" in site.html()
    site.request("/play", {"dealing": "off"})
    assert "data-automatic" not in site.html()


def test_a_cell_at_the_foot_of_a_chart_opens_in_view_with_the_key(serve, visit):
    tab = visit(serve("--watch stick-on-17"), "/chart")
    choose(tab, tab.locator(".grid a[href]").last.click)
    assert in_view(tab, "#details", ".legend", ".grid [aria-current]")


def test_a_run_that_has_saved_no_policy_is_not_offered_as_an_agent(flags_of):
    shutil.copytree(A_RUN, "runs/saved")
    shutil.copytree(A_RUN, "runs/new", ignore=shutil.ignore_patterns("*.npz"))
    agents = Menu(flags_of("--web")).new_game({"place": "against"}).agents
    assert [agent for agent in agents if agent.startswith("runs")] == ["runs/saved"]


def test_a_run_brings_its_own_rules_and_may_be_moved(serve):
    with Recorder("mine", Rules(dealer_sticks_on=16), out="runs/mine") as recorder:
        regret = recorder.record(0, "stick-on-17").regret
    site = serve("--rules sutton-barto")
    assert f"regret {regret:.6f}" in site.html("/chart?policy=runs/mine&rules=sutton-barto")
    site.request("/play/new", {"rules": "vegas", "place": "against", "policy": "runs/mine"})
    assert "twist (dealer_sticks_on=16), against mine" in site.html()
    assert "mine on twist (dealer_sticks_on=16)" in site.html("/chart")
    Path("runs/mine").rename("runs/moved")
    status, text = site.request("/chart")
    assert status == 200 and "has been moved" in text and 'value="runs/moved"' in text


@pytest.mark.parametrize(
    "rules",
    [
        name
        if name in ("twist", "console", "gambler")
        else pytest.param(name, marks=pytest.mark.slow)
        for name in PRESETS
    ],
)
def test_every_game_that_the_form_offers_starts(flags_of, rules):
    menu = Menu(flags_of("--web"))
    for place in (key for key in PLACES if not PLACES[key].obstacle(Rules.preset(rules))):
        for policy in menu.new_game({"rules": rules, "place": place}).agents[
            : None if place else 1
        ]:
            game = open_game(menu.flags({"rules": rules, "place": place, "policy": policy}))
            assert game.start() and game.rules == Rules.preset(rules)
            game.quit()


@pytest.mark.parametrize(
    ("policy", "rules"),
    [
        ("basic", "vegas"),
        ("random", "twist"),
        ("stick-on-17", "twist-classic"),
        ("stick-on-17", "gambler-bets"),
        ("human", "twist"),
    ],
)
def test_a_cells_letter_headline_bars_and_deal_are_of_one_hand(flags_of, play, policy, rules):
    for moves, cards in [("tt", "T 7 4 T 2 9"), ("t", "T T T 9 9"), ("s", "T T T 9")]:
        play("", moves, cards)
    flags = flags_of("--web")
    page = ChartPage(Menu(flags).chart({"policy": policy, "rules": rules}), False, flags.scores)
    chart, best = page.chart, solve(rules)
    assert len(page.hands) >= sum(bool(cell.hands) for cell in chart.cells) > 100
    for address, (panel, key, hand) in page.hands.items():
        details, cell = page.details(address), panel.cells[key]
        observation = tuple(best.observations[hand.row])
        values, bars = best.action_values(observation), details.advice.values
        best_names = {panel.symbols[a].name for a in np.flatnonzero(values > values.max() - 1e-8)}
        assert cell.hands[0].move == cell.move and len(details.others) == len(cell.hands) - 1
        assert details.advice.hand == hand.name and details.to_deal in (None, observation)
        assert {
            bars[0].action,
            hand.best.name,
        } <= best_names and hand.best.name in details.headline.lower()
        shares = {bar.action: bar.agents_probability for bar in bars}
        if hand.move.name == "not met":
            assert set(shares.values()) == {None} and "right" not in details.headline
        else:
            assert 100 * shares[hand.move.name] == pytest.approx(hand.percent or 100)
            assert ("is right" in details.headline) == (hand.move.name in best_names)
        assert (details.to_deal is None) == ("split" in hand.name or "chip" in hand.name)


@pytest.mark.parametrize("rules", [name for name in PRESETS if not Rules.preset(name).bets])
def test_a_seed_tells_the_same_rounds_as_the_terminal(serve, play, rules):
    table = f"--rules {rules} --watch random --rounds 3"
    told, site = " ".join(play(table).split()), serve(table)
    for _ in range(3):
        story = re.search(r'id="story">(.*?)<details', site.html(), re.DOTALL)[1]
        sentences = re.findall(r'<p class="\w+">(.*?)</p>', story.replace("&#39;", "'"))
        assert len(sentences) > 3 and all(sentence in told for sentence in sentences)
        site.request("/play", site.form("") if 'name="turn"' in site.html() else {})


def test_the_hole_card_and_the_shoe_stay_out_of_the_page(serve):
    def page(cards):
        site = serve("--against optimal --coach", cards)
        site.request("/play", site.form("t"))
        site.request("/play", site.form("?"))
        return re.sub(r'name="turn" value="\w+"', "", site.html())

    assert page("2 T 3 9 4 5 6") == page("2 T 3 8 4 K Q")


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "elsewhere.example"},
        {"Host": "127.0.0.1.elsewhere.example"},
        {"Origin": "http://elsewhere.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"},
    ],
)
def test_another_site_cannot_play(serve, headers):
    site = serve("", "T T 6 9")
    before = site.html()
    assert site.request("/play", site.form("s"), headers)[0] == 403
    assert site.html() == before


def test_bad_requests_get_a_message_and_load_nothing(serve):
    Path("mine.py").write_text("open('loaded', 'w')")
    Path("house.toml").write_text("decks = 2")
    site, new = serve("", "T T 6 9"), {"rules": "twist", "place": "against", "policy": "optimal"}
    before = site.html()
    for path, form, status, message in [
        ("/play/new", new | {"policy": "mine.py"}, 400, "is not on offer"),
        ("/play/new", new | {"policy": "hf:some/model"}, 400, "is not on offer"),
        ("/play/new", new | {"policy": "runs/../mine.py"}, 400, "is not on offer"),
        ("/play/new", new | {"rules": "house.toml"}, 400, "is not on offer"),
        ("/play/new", new | {"place": "scores"}, 400, "is not on offer"),
        ("/play/new", new | {"place": "with_"}, 400, "Only where the dealer plays last"),
        ("/play/new", new | {"rounds": "0"}, 400, "The number of rounds must be"),
        ("/play/new", new | {"seed": "-1"}, 400, "The seed must be"),
        ("/play/new", new | {"bankroll": "lots"}, 400, "The bankroll cannot be"),
        ("/play/new", new | {"policy": "perfect"}, 400, "is not on offer"),
        ("/drill/new", {"rules": "twist", "drill": "count"}, 400, "is not on offer"),
        ("/drill/new", {"rules": "gambler", "drill": "hands"}, 400, "is not on offer"),
        ("/chart?policy=mine.py", None, 200, "is not on offer"),
        ("/chart?policy=optimal&hand=x", None, 200, "no such cell"),
        ("/chart?policy=human", None, 200, "no chart yet"),
        ("/chart", {"policy": "optimal"}, 400, "no such cell"),
        ("/play", site.form("<b>"), 400, "Please answer s or t"),
        ("/play", {}, 409, "nothing was played"),
        ("/play", {"action": "s" * 20_000}, 413, "bytes at most"),
        ("/static/../pages.py", None, 404, "Not Found"),
    ]:
        answered, text = site.request(path, form)
        assert (answered, message in text) == (status, True), path
        assert not re.search(r"[ >]--[a-z]+[ ,.]", text), path
    assert site.html() == before and not Path("loaded").exists()


def test_a_busy_port_is_named():
    with socket.create_server((HOST, 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(SystemExit, match=f"port {port}: .* Name another with --port"):
            main(["--web", "--port", str(port)])


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_an_installed_wheel_serves_the_page_and_opens_the_browser(installed_wheel, scores):
    variables = os.environ | {"PYTHONPATH": str(installed_wheel), "BROWSER": "echo opened %s"}
    script = "import evaluate.play as play; print(play.__file__); play.main()"
    flags = ["--web", "--port", "0", "--scores", scores]
    with subprocess.Popen(
        [sys.executable, "-c", script, *flags], env=variables, stdout=subprocess.PIPE, text=True
    ) as game:
        try:
            assert Path(game.stdout.readline()).is_relative_to(installed_wheel)
            site = Site(int(re.search(r":(\d+)", game.stdout.readline())[1]))
            assert game.stdout.readline() == f"opened {site.address}\n"
            for path in re.findall(r'"(/static/.*?)"', site.html()):
                assert site.request(path)[0] == 200
            assert "Round 1" in site.html()
        finally:
            game.send_signal(signal.SIGINT)
    assert game.returncode == 0
