"""The pages and what their forms do. Every tab sees the same two games: one played, one drilled."""

from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader
from starlette.responses import HTMLResponse, RedirectResponse, Response

from blackjack_env import InputError
from blackjack_env.engine.table.view import RANKS, Card
from evaluate.game.drills import HandDrill
from evaluate.game.flags import PlayFlags
from evaluate.game.money import dollars
from evaluate.game.questions import ANOTHER_ROUND
from evaluate.game.record import played_rules
from evaluate.game.setup import env_of, open_game
from evaluate.scoring import MatchupFlags
from evaluate.web.chart_page import ChartPage
from evaluate.web.menu import PLACES, RUNS_OWN_RULES, Menu, pick, rule_flags
from evaluate.web.sitting import Sitting

Form = dict[str, str]

_TEMPLATES = Environment(
    loader=PackageLoader("evaluate.web"), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
_TEMPLATES.globals |= {"RANKS": RANKS, "Card": Card, "ANOTHER_ROUND": ANOTHER_ROUND}
_TEMPLATES.globals |= {"PLACES": PLACES, "RUNS_OWN_RULES": RUNS_OWN_RULES}
_TEMPLATES.filters["dollars"] = dollars
_TEMPLATES.filters["sentence"] = lambda text: text[:1].upper() + text[1:]
_TEMPLATES.filters["signed"] = lambda x, places: f"{x:+z,.{places}f}".replace("-", "\N{MINUS SIGN}")


class Pages:
    """Each method answers one request. `view` is "play" or "drill"."""

    def __init__(self, opening: PlayFlags) -> None:
        game = open_game(opening)
        self._opening, self._menu = opening, Menu(opening)
        self._first_view = "drill" if opening.drill else "play"
        self.sittings = {self._first_view: Sitting(game, opening)}
        self._form = self._menu.opening_form
        self._chart_choice: Form = {}
        self._chart: ChartPage | None = None

    def home(self, form: Form) -> Response:
        return _redirect(f"/{self._first_view}")

    def table(self, form: Form, view: str, notice: str = "", status: int = 200) -> Response:
        if view not in self.sittings:
            return self.choices(form, view)
        return page("table", status, view=view, sitting=self.sittings[view], notice=notice)

    def act(self, form: Form, view: str) -> Response:
        sitting, self._chart = self.sittings.get(view), None
        if sitting is None or form.get("turn") != sitting.turn:
            return self.table({}, view, "The table had moved on, so nothing was played.", 409)
        try:
            match form.get("switch"):
                case "coach":
                    sitting.game.coached ^= True
                case "dealing":
                    sitting.deals_itself ^= True
                case "again":
                    self._sit_down(view, replace(sitting.flags, seed=None))
                case _:
                    sitting.apply(form.get("action", ""))
        except InputError as error:
            return self.table({}, view, str(error), 400)
        return _redirect(f"/{view}")

    def choices(self, form: Form, view: str, notice: str = "") -> Response:
        shoes = [name for name, rules in self._menu.rules.items() if _has_a_lasting_shoe(rules)]
        shown = {"menu": self._menu, "shoes": shoes, "form": form if notice else self._form}
        return page(f"new_{view}", 400 if notice else 200, view=view, notice=notice, **shown)

    def open(self, form: Form, view: str) -> Response:
        try:
            flags = self._menu.game(form)
            self._sit_down(view := "drill" if flags.drill else "play", flags)
        except InputError as error:
            return self.choices(form, view, str(error))
        self._form = self._form | {"rules": form["rules"]} if flags.drill else form
        self._chart_choice = {}
        return _redirect(f"/{view}")

    def chart(self, form: Form) -> Response:
        chart = self._chart_page(form)
        details = chart.details(form["cell"]) if "cell" in form and chart.chart else None
        shown: dict[str, Any] = {"menu": self._menu, "form": self._chart_choice, "details": details}
        address = f"/chart?{urlencode(self._chart_choice)}"
        return page(
            "chart", view="chart", page=chart, address=address, cell=form.get("cell"), **shown
        )

    def deal_cell(self, form: Form) -> Response:
        chart = self._chart_page(form)
        hand = chart.details(form.get("cell", "")).to_deal
        if hand is None or chart.chart is None:
            raise InputError("No round can start from that hand.")
        rules = rule_flags(chart.chart.matchup)
        flags = PlayFlags(web=True, drill="hands", scores=self._opening.scores, rules=rules)
        self._sit_down("drill", flags, hand)
        return _redirect("/drill")

    def _sit_down(self, view: str, flags: PlayFlags, hand: tuple[int, ...] | None = None) -> None:
        game = open_game(flags)
        if isinstance(game, HandDrill):
            game.wanted = hand
        earlier, self.sittings[view] = self.sittings.get(view), Sitting(game, flags)
        if earlier:
            earlier.game.quit()

    def _chart_page(self, form: Form) -> ChartPage:
        """It is kept while its cells are opened, and else made anew, as runs and records grow."""
        choice = (self._chart_choice or self._first_chart()) | form
        choice = {field: choice[field] for field in ("policy", "rules")}
        if not (self._chart and "cell" in form and choice == self._chart_choice):
            policy = pick({"human": "human"} | self._menu.policies, choice, "policy")
            flags = MatchupFlags(
                rules=pick(self._menu.rules, choice, "rules"),
                allow_code=self._opening.run_code_from_zip,
            )
            self._chart = ChartPage(policy, flags, self._opening.scores)
            self._chart_choice = choice
        return self._chart

    def _first_chart(self) -> Form:
        """Of the agent at the table, or else of the person if there is a record."""
        agent = self._form.get("place") and self._form.get("policy")
        has_played = not agent and played_rules(self._opening.scores, drills=True)
        return {
            "policy": agent or ("human" if has_played else "optimal"),
            "rules": self._form["rules"],
        }


def page(template: str, status: int = 200, **shown: Any) -> Response:
    return HTMLResponse(_TEMPLATES.get_template(f"{template}.html").render(shown), status)


def _redirect(path: str) -> Response:
    """So that a reload asks for the page, and does not send the form again."""
    return RedirectResponse(path, 303)


def _has_a_lasting_shoe(rules: Any) -> bool:
    return bool(env_of(PlayFlags(rules=rules)).rules.penetration)
