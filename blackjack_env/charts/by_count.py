"""Charts how a card counter's bets and moves change with the true count.

The true count measures how rich the remaining cards are in tens and aces. It matters only when the
shoe lasts for several rounds.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from blackjack_env.arrays import Masks
from blackjack_env.baselines.counter import HI_LO_TAGS
from blackjack_env.charts.cells import Cell, Panel, PanelBuilder
from blackjack_env.charts.positions import AxisLabel, PanelKind, bet_symbols, twists_in_words
from blackjack_env.layout import BET, MAX_TRUE_COUNT, cards_by_value, layout_of
from blackjack_env.policies import AdaptedPolicy, Answers, tabulate
from blackjack_env.rules import Rules
from blackjack_env.solver import Assessment, Solution

COUNTS = range(-8, 9)
_MOST_CHANGES = 26
_COUNT_SPREAD = 2.5  # roughly the standard deviation of the true count in a shoe game


def one_round(rules: Rules) -> Rules:
    """Return these rules for a single round from a fresh shoe, with no bets or card counting."""
    return rules.replace(penetration=None, bets=None, counting="hi-lo")


def assess_at_zero(rules: Rules, policy: AdaptedPolicy, best: Solution) -> Assessment:
    """Score exactly the moves that a card counter makes when the true count is 0.

    `best` is the solution of a single round from a fresh shoe, and the moves are scored in that.
    """
    probabilities, illegal, missing = _moves_at(0, rules, policy, best)
    found = best.assess(probabilities)
    return replace(found, illegal=illegal, missing=missing.astype(float), read_as=policy.read_as)


def count_panels(rules: Rules, policy: AdaptedPolicy, builder: PanelBuilder) -> list[Panel]:
    """Return two grids: the bet at each true count, and the moves that depend on the count.

    A grid that would be empty is left out.
    """
    counts = COUNTS if _shoe_fields(rules, 0) else [0]
    columns = [AxisLabel(count, f"{count:+}" if count else "0", "") for count in counts]
    bets, offered = {}, rules.bets or ()
    masks = np.ones((1, len(offered)), bool)
    for column in columns if offered else []:
        action = _ask(column.order, rules, policy, {"question": BET}, masks).probabilities.argmax()
        bets[AxisLabel(0, "", ""), column] = Cell(bet_symbols(rules)[action])
    panels = [
        Panel("Bet", "by true count" if len(counts) > 1 else "", bets),
        _changed_plays(columns, rules, policy, builder),
    ]
    return [panel for panel in panels if panel.cells]


def _changed_plays(
    columns: list[AxisLabel], rules: Rules, policy: AdaptedPolicy, builder: PanelBuilder
) -> Panel:
    """Return a grid with a row for each hand whose move depends on the true count.

    The hands whose move changes most often in play come first.
    """
    counts, visits = np.array([column.order for column in columns]), builder.best_visits
    actions = np.array([_moves_at(n, rules, policy, builder.best)[0].argmax(1) for n in counts])
    likelihood = np.exp(-abs(counts) / _COUNT_SPREAD)
    changes = visits * (likelihood @ (actions != actions[likelihood.argmax()]))
    # Each position is shown by its commonest observation. A hand that is played in the same way
    # after more twists gets no second row.
    commonest = {builder.positions[row]: row for row in sorted(builder.positions, key=visits.item)}
    distinct = {
        (position._replace(twists=0), *actions[:, row]): row
        for position, row in sorted(commonest.items(), key=lambda item: -item[0].twists)
        if changes[row]
    }
    changed = sorted(distinct.values(), key=lambda row: -changes[row])
    cells = {}
    for rank, row in enumerate(changed[:_MOST_CHANGES]):
        kind, situation, twists, hand, upcard = builder.positions[row]
        after = twists_in_words(twists, None, builder.moves) if twists else ""
        name = ", ".join(filter(None, [hand.words + upcard.words, after, situation]))
        label = AxisLabel(rank, hand.words if kind is PanelKind.INSURANCE else name, "")
        for column, action in zip(columns, actions[:, row], strict=True):
            cells[label, column] = Cell(kind.symbols(builder.moves)[action])
    cut = f" ({_MOST_CHANGES} of {len(changed)})" if len(changed) > _MOST_CHANGES else ""
    return Panel("Changed plays", f"by true count{cut}", cells)


def _moves_at(count: int, rules: Rules, policy: AdaptedPolicy, best: Solution) -> Answers:
    seen = dict(zip(layout_of(one_round(rules)).fields, best.observations.T, strict=True))
    return _ask(count, rules, policy, seen, best.masks)


def _ask(
    count: int, rules: Rules, policy: AdaptedPolicy, seen: dict[str, ArrayLike], masks: Masks
) -> Answers:
    layout, actions = layout_of(rules), masks.shape[1]
    observations = np.zeros((len(masks), len(layout.fields)), np.int64)
    for field, values in (seen | _shoe_fields(rules, count)).items():
        observations[:, layout.fields.index(field)] = values
    answers = tabulate(policy, observations, np.pad(masks, [(0, 0), (0, layout.actions - actions)]))
    return answers._replace(probabilities=answers.probabilities[:, :actions])


def _shoe_fields(rules: Rules, count: int) -> dict[str, int]:
    """Return the observation fields that describe the shoe, set to show this true count.

    A policy that observes the unseen cards is shown half a shoe, with as many more high or low
    cards as give this count.
    """
    if not (rules.penetration and rules.decks) or rules.counting == "revealed":
        return {}
    if rules.counting == "hi-lo":
        return {"true_count": count + MAX_TRUE_COUNT}
    half = cards_by_value(rules.decks) / 2
    # Add 0.5, as a true count is rounded down. Rounding the running sum keeps the total right.
    tilted = half * (1 - HI_LO_TAGS * (count + 0.5) / 40)
    order = np.argsort(HI_LO_TAGS, kind="stable")
    unseen = np.diff(tilted[order].cumsum().round(), prepend=0)[order.argsort()].astype(np.int64)
    return {f"unseen_{value}": left for value, left in enumerate(unseen, 1)}
