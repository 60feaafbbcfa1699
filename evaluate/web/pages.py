"""The pages, and what their forms do. All tabs share one game and one drill."""

from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader
from starlette.responses import HTMLResponse, RedirectResponse, Response

from blackjack_env import InputError
from blackjack_env.charts.chart import cost_and_share, shade
from blackjack_env.engine.table.view import RANKS, Card
from blackjack_env.output.text_tables import two_digits
from blackjack_env.text.words import counted
from evaluate.game.drills import HandDrill
from evaluate.game.flags import PlayFlags
from evaluate.game.game import Game
from evaluate.game.money import dollars
from evaluate.game.questions import DEAL
from evaluate.game.setup import open_game
from evaluate.web.chart_page import ChartPage, cell_address
from evaluate.web.menu import HUMAN, PLACES, Form, Menu, Offer, description, rule_flags
from evaluate.web.sitting import Sitting

_TEMPLATES = Environment(
    loader=PackageLoader("evaluate.web"), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
_TEMPLATES.globals |= {"RANKS": RANKS, "DEAL": DEAL, "PLACES": PLACES}
_TEMPLATES.globals |= {it.__name__: it for it in (Card, cell_address, cost_and_share, shade)}
_TEMPLATES.filters |= {it.__name__: it for it in (counted, description, dollars, two_digits)}
_TEMPLATES.filters["sentence"] = lambda text: text[:1].upper() + text[1:]
_TEMPLATES.filters["minus"] = lambda number: number.replace("-", "\N{MINUS SIGN}")


class Pages:
    """The web app's request handlers: each public method answers one kind of request.

    Their argument `view` says which tab of the site is meant, "play" or "drill".
    """

    def __init__(self, opening: PlayFlags) -> None:
        game = open_game(opening)
        self._opening, self._menu = opening, Menu(opening)
        self._first_view = "drill" if opening.drill else "play"
        self.sittings = {self._first_view: Sitting(game, opening)}
        self._remember(self._menu.opening_form)
        self._chart: ChartPage | None = None

    def home(self, form: Form) -> Response:
        return _redirect(f"/{self._first_view}")

    def table(self, form: Form, view: str, notice: str = "", status: int = 200) -> Response:
        if view not in self.sittings:
            return self.choices(form, view)
        return page("table", status, view=view, sitting=self.sittings[view], notice=notice)

    def act(self, form: Form, view: str) -> Response:
        sitting, self._chart = self.sittings.get(view), None
        # A switch holds for the whole game, so it works even if a round was dealt meanwhile.
        if sitting and "coach" in form:
            sitting.game.coached = form["coach"] == "on"
        elif sitting and "dealing" in form:
            sitting.deals_itself = form["dealing"] == "on"
        elif sitting is None or form.get("turn") != sitting.turn:
            return self.table({}, view, "The table had moved on, so nothing was played.", 409)
        else:
            try:
                if "again" in form:
                    self._play_again(view, sitting.flags)
                else:
                    sitting.apply(form.get("action", ""))
            except InputError as error:
                return self.table({}, view, str(error), 400)
        return _redirect(f"/{view}")

    def choices(self, form: Form, view: str, notice: str = "") -> Response:
        offer, current = self._menu.new_game(form or self._form), self.sittings.get(view)
        shown = {"menu": self._menu, "offer": offer, "current": current}
        return page(f"new_{view}", 400 if notice else 200, view=view, notice=notice, **shown)

    def open(self, form: Form, view: str) -> Response:
        try:
            flags = self._menu.flags(form)
            self._sit_down(view := "drill" if flags.drill else "play", open_game(flags), flags)
        except InputError as error:
            return self.choices(form, view, str(error))
        self._remember(self._form | {"rules": form["rules"]} if flags.drill else form)
        return _redirect(f"/{view}")

    def chart(self, form: Form) -> Response:
        offer, chart, notice = self._open_chart(form)
        opened = form.get("hand") if form.get("hand") in chart.hands and not notice else None
        if "hand" in form and not (opened or notice):
            notice = "This chart has no such cell."
        address = opened or chart.first_opened
        shown: dict[str, Any] = {"offer": offer, "page": chart, "opened": opened, "hand": address}
        shown["details"] = chart.details(address) if address else None
        shown["address"] = f"/chart?{urlencode(self._chart_choice)}"
        return page("chart", view="chart", notice=notice, **shown)

    def deal_hand(self, form: Form) -> Response:
        _, chart, notice = self._open_chart(form)
        if notice:
            return self.chart(form)
        hand = chart.details(form.get("hand", "")).to_deal
        if hand is None or chart.chart is None:
            raise InputError("No round can start from that hand.")
        rules = rule_flags(chart.chart.matchup)
        flags = PlayFlags(web=True, drill="hands", scores=self._opening.scores, rules=rules)
        drill = open_game(flags)
        assert isinstance(drill, HandDrill)
        drill.wanted = hand
        self._sit_down("drill", drill, flags)
        return _redirect("/drill")

    def _play_again(self, view: str, flags: PlayFlags) -> None:
        """Start the same game with new cards. The balance goes on, unless it was all lost."""
        game = open_game(flags := replace(flags, seed=None))
        if game.bankroll.opening:
            game.bankroll = replace(game.bankroll, asked_for=False)
        self._sit_down(view, game, flags)

    def _sit_down(self, view: str, game: Game, flags: PlayFlags) -> None:
        earlier, self.sittings[view] = self.sittings.get(view), Sitting(game, flags)
        if earlier:
            earlier.game.quit()

    def _remember(self, form: Form) -> None:
        """Save a game's choices as the defaults of the next form, and of the chart page.

        An amount of money is not kept, as sending it again would replace the balance won since.
        """
        self._form = {name: it for name, it in form.items() if name != "bankroll" or it == "none"}
        self._chart_choice: Form = {}

    def _open_chart(self, form: Form) -> tuple[Offer, ChartPage, str]:
        """Return the chart page's form, its chart, and a notice if the policy asked for is missing.

        The chart is reused while the user clicks on its cells. Any other request rebuilds it, as a
        run may have trained further, or the person may have played more hands.
        """
        first = {"policy": (self._form.get("place") and self._form.get("policy")) or HUMAN}
        asked = (self._chart_choice or self._form | first) | form
        offer, notice = self._menu.chart(asked), ""
        choice = {field: offer.form[field] for field in ("policy", "rules")}
        if asked["policy"] != choice["policy"] and (self._chart_choice or form):
            missing = f"{asked['policy']} is not on offer in {choice['rules']}, or has been moved"
            if asked["policy"] == HUMAN:
                missing = "You have played no hand, so you have no chart yet"
            notice = f"{missing}. This is the chart of {choice['policy']}."
        if not (self._chart and "hand" in form and choice == self._chart_choice):
            self._chart = ChartPage(offer, self._opening.run_code_from_zip, self._opening.scores)
            self._chart_choice = choice
        return offer, self._chart, notice


def page(template: str, status: int = 200, **shown: Any) -> Response:
    return HTMLResponse(_TEMPLATES.get_template(f"{template}.html").render(shown), status)


def _redirect(path: str) -> Response:
    """Answer a form with a redirect, so that a reload does not send the form again."""
    return RedirectResponse(path, 303)
