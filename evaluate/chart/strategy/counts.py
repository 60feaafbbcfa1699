"""A policy for a lasting shoe, seen at one count at a time."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from agents.hi_lo import TAGS
from blackjack_env import Policy, Rules
from blackjack_env.layout import BET, MAX_TRUE_COUNT, cards_by_value, layout_of
from blackjack_env.matchup import Matchup
from blackjack_env.policies import Answers, Masks, tabulate
from blackjack_env.solver import Assessment, Solution
from evaluate.chart.strategy.panels import Cell, Panel
from evaluate.chart.strategy.positions import (
    AxisLabel,
    ChartPosition,
    PanelKind,
    Symbol,
    Symbols,
    twists_in_words,
)

COUNTS = range(-8, 9)
_MOST_CHANGES = 26
_COUNT_SPREAD = 2.5  # roughly the deviation of the true count in a shoe game


class AtCount:
    """The shoe's policy at one true count, as a policy for single rounds."""

    def __init__(self, rules: Rules, policy: Policy, count: int) -> None:
        rules = Matchup(rules).shown_to(policy).rules
        self._rules, self._policy, self._layout = rules, policy, layout_of(rules)
        self.shoe_fields = _shoe_fields(rules, count)

    def answers(self, best: Solution) -> Answers:
        """At each observation of a single round."""
        fields = layout_of(one_round(self._rules)).fields
        return self._ask(dict(zip(fields, best.observations.T, strict=True)), best.masks)

    def assess(self, best: Solution) -> Assessment:
        chances, illegal, missing = self.answers(best)
        return replace(best.assess(chances), illegal=illegal, missing=missing)

    def bet(self, bets: tuple[int, ...]) -> Cell:
        chances = self._ask({"question": np.array([BET])}, np.ones((1, len(bets)), bool)).chances
        return Cell(Symbol(str(bets[chances.argmax()]), "bet"))

    def _ask(self, seen: dict[str, NDArray[np.int64]], masks: Masks) -> Answers:
        observations = np.zeros((len(masks), len(self._layout.fields)), np.int64)
        for field, values in (seen | self.shoe_fields).items():
            observations[:, self._layout.fields.index(field)] = values
        wide_masks = np.pad(masks, [(0, 0), (0, self._layout.actions - masks.shape[1])])
        answers = tabulate(self._policy, observations, wide_masks)
        return answers._replace(chances=answers.chances[:, : masks.shape[1]])


def one_round(rules: Rules) -> Rules:
    return rules.replace(penetration=None, bets=None, counting="hi-lo")


def count_panels(
    rules: Rules,
    policy: Policy,
    best: Solution,
    positions: dict[int, ChartPosition],
    moves: Symbols,
) -> list[Panel]:
    """The bet at each count, and the plays that the count changes."""
    counts = COUNTS if AtCount(rules, policy, 0).shoe_fields else [0]
    views = {AxisLabel(n, f"{n:+}" if n else "0", ""): AtCount(rules, policy, n) for n in counts}
    panels = [_changed_plays(views, best, positions, moves)]
    if rules.bets:
        bets = {
            (AxisLabel(0, "", ""), count): view.bet(rules.bets) for count, view in views.items()
        }
        panels.insert(0, Panel("Bet", "by true count" if len(counts) > 1 else "", bets))
    return [panel for panel in panels if panel.cells]


def _changed_plays(
    views: dict[AxisLabel, AtCount],
    best: Solution,
    positions: dict[int, ChartPosition],
    moves: Symbols,
) -> Panel:
    """The hands whose play is changed most often come first."""
    visits = best.assess(best.policy).visits
    actions = np.array([view.answers(best).chances.argmax(1) for view in views.values()])
    likelihood = np.exp(-abs(np.array([count.order for count in views])) / _COUNT_SPREAD)
    changes = visits * (likelihood @ (actions != actions[likelihood.argmax()]))
    # The same hand played the same way after more twists is no news.
    most_twists_first = sorted(_commonest(positions, visits).items(), key=lambda it: -it[0].twists)
    distinct = {
        (position._replace(twists=0), *actions[:, row]): row
        for position, row in most_twists_first
        if changes[row]
    }
    changed = sorted(distinct.values(), key=lambda row: -changes[row])
    cells = {}
    for rank, row in enumerate(changed[:_MOST_CHANGES]):
        hand, symbols = (
            AxisLabel(rank, _hand_name(positions[row]), ""),
            positions[row].kind.symbols(moves),
        )
        for count, action in zip(views, actions[:, row], strict=True):
            cells[hand, count] = Cell(symbols[action])
    cut = f" ({_MOST_CHANGES} of {len(changed)})" if len(changed) > _MOST_CHANGES else ""
    return Panel("Changed plays", f"by true count{cut}", cells)


def _commonest(
    positions: dict[int, ChartPosition], visits: NDArray[np.float64]
) -> dict[ChartPosition, int]:
    """The observation that stands for each position."""
    return {positions[row]: row for row in sorted(positions, key=lambda row: visits[row])}


def _hand_name(position: ChartPosition) -> str:
    if position.kind is PanelKind.INSURANCE:
        return position.row.words
    twists = twists_in_words(position.twists, None) if position.twists else ""
    return ", ".join(
        filter(None, [position.row.words + position.column.words, twists, position.situation])
    )


def _shoe_fields(rules: Rules, count: int) -> dict[str, NDArray[np.int64]]:
    """What is observed at this count. Unseen cards are half a shoe, tilted to give it."""
    if not (rules.penetration and rules.decks) or rules.counting == "revealed":
        return {}
    if rules.counting == "hi-lo":
        return {"true_count": np.array(count + MAX_TRUE_COUNT)}
    half = cards_by_value(rules.decks) / 2
    # Aim at the middle of the count, as it is rounded down; round so that the total holds.
    tilted = half * (1 - TAGS * (count + 0.5) / 40)
    order = np.argsort(TAGS, kind="stable")
    unseen = np.diff(tilted[order].cumsum().round(), prepend=0)[order.argsort()].astype(np.int64)
    return {f"unseen_{value}": left for value, left in enumerate(unseen, 1)}
