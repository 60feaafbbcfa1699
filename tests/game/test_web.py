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

import pytest
from playwright.sync_api import expect, sync_playwright

from blackjack_env.rules import PRESETS
from evaluate.play import main
from evaluate.web import pages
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


def test_a_match_by_the_keys_with_the_coach_and_the_plot(serve, visit, query):
    tab = visit(serve("--against optimal --coach", "T T 6 9 5"))
    assert cards_on(tab)[-1] == "face down"
    press(tab, "t")
    expect(tab.locator("#advice")).to_contain_text("That gave away 0.145. optimal would stick.")
    bars = [" ".join(row.split()) for row in tab.locator(".bars tbody tr").all_inner_texts()]
    assert bars == ["Stickbest \N{MINUS SIGN}0.422 100%", "Twistplayed \N{MINUS SIGN}0.567 ·"]
    press(tab, "s")
    expect(tab.locator(".own .results")).to_have_text("You win: 21 beats the dealer's 19.")
    expect(tab.locator(".rival .results")).to_contain_text("his 19 beats optimal's 16")
    # Best play wins 0.055 a round, and the twist gave away 0.145.
    expect(tab.locator("#luck tbody tr").first).to_have_text("You +1.00\N{MINUS SIGN}0.09+1.09")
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
    tab.get_by_role("link", name="New game").click()
    tab.get_by_label("Take the dealer's chair").check()
    tab.get_by_label("Seed").fill("soon")
    tab.get_by_role("button", name="Sit down").click()
    expect(tab.get_by_role("alert")).to_have_text("The seed must be a whole number, not 'soon'.")
    assert fits_a_phone(tab)
    tab.get_by_label("Seed").fill("1")
    press(tab, "Enter")
    expect(tab.locator("h1")).to_have_text("twist, dealing to optimal")
    assert cards_on(tab)[:2] == ["face down"] * 2


def test_a_wrong_cell_opens_its_values_and_deals_that_hand(serve, visit, query):
    tab = visit(serve("--watch stick-on-17"), "/chart")
    tab.get_by_label("hard 16 v 9").first.focus()
    press(tab, "ArrowRight", "Enter")
    expect(tab.locator("#details")).to_contain_text("The best move is stick.")
    expect(tab.locator("#details .best")).to_contain_text("\N{MINUS SIGN}0.422")
    assert fits_a_phone(tab)
    tab.get_by_role("button", name="Deal me this hand").click()
    expect(tab.locator(".in-play .total")).to_have_text("16")
    press(tab, "s")
    assert query("SELECT observation, action FROM decisions") == [("[16, 0, 10, 0]", 0)]
    tab.goto(tab.url.replace("/drill", "/chart?policy=human"))
    expect(tab.locator(".grid .move-S")).to_have_count(1)


def test_the_count_drill_and_slow_work(serve, visit, monkeypatch):
    tab, released, real = visit(serve(), "/drill"), threading.Event(), pages.open_game
    monkeypatch.setattr(pages, "open_game", lambda flags: released.wait(60) and real(flags))
    tab.get_by_role("button", name="Drill the count").click()
    expect(tab.locator("#busy")).to_be_visible()
    released.set()
    expect(tab.locator("#busy")).to_be_hidden()
    press(tab, "Enter", "9", "9", "Enter")
    expect(tab.locator(".results")).to_contain_text("Not +99: the running count is")


def test_a_runs_name_stays_text_beside_its_learning_curve(serve, visit):
    name = "<img src=x onerror=oops()>&'"
    shutil.copytree(A_RUN, Path("runs", name))
    tab = visit(serve(), "/chart")
    tab.get_by_label("Policy").select_option(f"runs/{name}")
    tab.get_by_label("Rules").select_option("the run's own")
    tab.get_by_role("button", name="Show").click()
    expect(tab.locator("h1")).to_contain_text(name)
    assert tab.locator("#curve img").evaluate("picture => picture.naturalWidth") > 0


@pytest.mark.parametrize("rules", [name for name in PRESETS if name != "vegas-shoe"])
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
        ("/play/new", new | {"rounds": "0"}, 400, "rounds must be"),
        ("/play/new", new | {"policy": "perfect"}, 400, "perfect counts cards"),
        ("/drill/new", {"rules": "twist", "drill": "count"}, 400, "no lasting shoe"),
        ("/chart?policy=mine.py", None, 400, "is not on offer"),
        ("/chart?policy=optimal&cell=x", None, 400, "no such cell"),
        ("/chart?policy=human", None, 200, "no chart yet"),
        ("/chart", {"policy": "optimal"}, 400, "no such cell"),
        ("/play", site.form("<b>"), 400, "Please answer s or t"),
        ("/play", {}, 409, "nothing was played"),
        ("/play", {"action": "s" * 20_000}, 413, "bytes at most"),
        ("/static/../pages.py", None, 404, "Not Found"),
    ]:
        answered, text = site.request(path, form)
        assert (answered, message in text) == (status, True), path
    assert site.html() == before and not Path("loaded").exists()


def test_a_busy_port_is_named():
    with socket.create_server((HOST, 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(SystemExit, match=f"port {port}: .* Name another with --port"):
            main(["--web", "--port", str(port)])


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_an_installed_wheel_serves_the_page_and_opens_the_browser(tmp_path, scores):
    source = tmp_path / "source"
    for package in ("blackjack_env", "agents", "evaluate", "train"):
        shutil.copytree(REPOSITORY / package, source / package, ignore=lambda *_: ["__pycache__"])
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(REPOSITORY / file, source)
    install = "install --quiet --no-deps --no-build-isolation --no-index --no-compile --target site"
    subprocess.run([sys.executable, "-m", "pip", *install.split(), source], check=True)
    variables = os.environ | {"PYTHONPATH": "site", "BROWSER": "echo opened %s"}
    script = "import evaluate.play as play; print(play.__file__); play.main()"
    flags = ["--web", "--port", "0", "--scores", scores]
    with subprocess.Popen(
        [sys.executable, "-c", script, *flags], env=variables, stdout=subprocess.PIPE, text=True
    ) as game:
        try:
            assert Path(game.stdout.readline()).is_relative_to(tmp_path / "site")
            site = Site(int(re.search(r":(\d+)", game.stdout.readline())[1]))
            assert game.stdout.readline() == f"opened {site.address}\n"
            for path in re.findall(r'"(/static/.*?)"', site.html()):
                assert site.request(path)[0] == 200
            assert "Round 1" in site.html()
        finally:
            game.send_signal(signal.SIGINT)
    assert game.returncode == 0
