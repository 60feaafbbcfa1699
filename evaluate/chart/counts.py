"""A policy for a lasting shoe, seen at one count at a time."""

import numpy as np
from numpy.typing import NDArray

from blackjack_env import Policy, Rules
from blackjack_env.policies import Masks, Observations, tabulate
from blackjack_env.rules.layout import BET, MAX_TRUE_COUNT, cards_by_value, layout_of
from blackjack_env.solver import Solution
from evaluate.chart.panels import Cell, Panel
from evaluate.chart.positions import Hands, Heading, Move, Place, twists_in_words

COUNTS = range(-8, 9)
_MOST_CHANGES = 26
_COUNT_SPREAD = 2.5  # roughly the deviation of the true count in a shoe game
_HI_LO_TAGS = np.array([-1, 1, 1, 1, 1, 1, 0, 0, 0, -1])


class AtCount:
    """Plays single rounds as the shoe's policy would at this true count."""

    def __init__(self, rules: Rules, policy: Policy, count: int) -> None:
        self._rules, self._policy, self._layout = rules, policy, layout_of(rules)
        self._shoe = _shoe_fields(rules, count)

    def __call__(self, observations: Observations, masks: Masks) -> NDArray[np.float64]:
        fields = layout_of(one_round(self._rules)).fields
        return self._ask(dict(zip(fields, observations.T, strict=True)), masks)

    def bet(self, bets: tuple[int, ...]) -> Cell:
        chances = self._ask({"question": np.array([BET])}, np.ones((1, len(bets)), bool))[0]
        return Cell(Move(str(bets[chances.argmax()]), "bet"))

    def _ask(self, seen: dict[str, NDArray[np.int64]], masks: Masks) -> NDArray[np.float64]:
        observations = np.zeros((len(masks), len(self._layout.fields)), np.int64)
        for field, values in (seen | self._shoe).items():
            observations[:, self._layout.fields.index(field)] = values
        wide_masks = np.pad(masks, [(0, 0), (0, self._layout.actions - masks.shape[1])])
        return tabulate(self._policy, observations, wide_masks).chances[:, : masks.shape[1]]


def one_round(rules: Rules) -> Rules:
    return rules.replace(penetration=None, bets=None, counting="hi-lo")


def count_panels(
    rules: Rules, policy: Policy, best: Solution, places: dict[int, Place]
) -> list[Panel]:
    """The bet at each count, and the plays that the count changes."""
    counts = COUNTS if _shoe_fields(rules, 0) else [0]
    views = {Heading(n, f"{n:+}" if n else "0", ""): AtCount(rules, policy, n) for n in counts}
    panels = [_changed_plays(views, best, places)]
    if rules.bets:
        bets = {(Heading(0, "", ""), count): view.bet(rules.bets) for count, view in views.items()}
        panels.insert(0, Panel("Bet", "by true count" if len(counts) > 1 else "", bets))
    return [panel for panel in panels if panel.cells]


def _changed_plays(
    views: dict[Heading, AtCount], best: Solution, places: dict[int, Place]
) -> Panel:
    """The hands whose play is changed most often come first."""
    visits = best.assess(best.policy).visits
    moves = np.array([view(best.observations, best.masks).argmax(1) for view in views.values()])
    likelihood = np.exp(-abs(np.array([count.order for count in views])) / _COUNT_SPREAD)
    changes = visits * (likelihood @ (moves != moves[likelihood.argmax()]))
    # The same hand played the same way after more twists is no news.
    distinct = {
        (place._replace(twists=0), *moves[:, row]): row
        for place, row in sorted(_commonest(places, visits).items(), key=lambda it: -it[0].twists)
        if changes[row]
    }
    changed = sorted(distinct.values(), key=lambda row: -changes[row])
    cells = {
        (Heading(rank, _hand_name(places[row]), ""), count): Cell(places[row].hands.moves[move])
        for rank, row in enumerate(changed[:_MOST_CHANGES])
        for count, move in zip(views, moves[:, row], strict=True)
    }
    cut = f" ({_MOST_CHANGES} of {len(changed)})" if len(changed) > _MOST_CHANGES else ""
    return Panel("Changed plays", f"by true count{cut}", cells)


def _commonest(places: dict[int, Place], visits: NDArray[np.float64]) -> dict[Place, int]:
    """The observation that stands for each place."""
    return {places[row]: row for row in sorted(places, key=lambda row: visits[row])}


def _hand_name(place: Place) -> str:
    if place.hands is Hands.INSURANCE:
        return place.row.words
    twists = twists_in_words(place.twists, None) if place.twists else ""
    return ", ".join(filter(None, [place.row.words + place.column.words, twists, place.situation]))


def _shoe_fields(rules: Rules, count: int) -> dict[str, NDArray[np.int64]]:
    """What is observed at this count. Unseen cards are half a shoe, tilted to give it."""
    if not (rules.penetration and rules.decks) or rules.counting == "revealed":
        return {}
    if rules.counting == "hi-lo":
        return {"true_count": np.array(count + MAX_TRUE_COUNT)}
    half = cards_by_value(rules.decks) / 2
    # Aim at the middle of the count, as it is rounded down; round so that the total holds.
    tilted = half * (1 - _HI_LO_TAGS * (count + 0.5) / 40)
    order = np.argsort(_HI_LO_TAGS, kind="stable")
    unseen = np.diff(tilted[order].cumsum().round(), prepend=0)[order.argsort()].astype(np.int64)
    return {f"unseen_{value}": left for value, left in enumerate(unseen, 1)}
