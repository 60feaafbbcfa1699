"""Cuts a duel into linear programs small enough to solve at once, and joins their solutions.

Cards that the dealer shows are known to both seats, so each view of them is a game by itself. If
he shows none, his upcard is just a part of his total, and he can ignore it.
"""

from typing import NamedTuple

import numpy as np

from blackjack_env.arrays import Floats, Integers
from blackjack_env.game_graph.observations import Choices, ObservedGraph
from blackjack_env.layout import Seat, layout_of
from blackjack_env.solver.minimax.linear_program import best_plans
from blackjack_env.solver.minimax.sequence_form import sequence_form


def planned_visits(graph: ObservedGraph) -> dict[Seat, Floats]:
    """For each seat, by observation and action: its plan, times the chance of the cards."""
    views = list(range(len(graph.tree.views)))
    subgames = [views] if graph.rules.dealer_shows == "none" else [[view] for view in views]
    alike = {seat: _alike(graph, seat) for seat in graph.choices}
    visits = {seat: np.zeros(graph.choices[seat].masks.shape) for seat in alike}
    for views in subgames:
        parts = {seat: _part(graph.choices[seat], alike[seat], views) for seat in alike}
        game = sequence_form(graph, views, {seat: parts[seat].choices for seat in parts})
        for seat, plan in best_plans(game).items():
            weights = getattr(game, seat).weights
            visits[seat][parts[seat].rows] = plan[1:].reshape(-1, 2) * weights[1:, None]
    return {seat: visits[seat][alike[seat]] for seat in visits}


class _Part(NamedTuple):
    choices: Choices
    rows: Integers  # of the whole game, for each row here


def _part(whole: Choices, alike: Integers, views: list[int]) -> _Part:
    rows = whole.rows[:, views]
    deciding = rows >= 0
    kept, rows[deciding] = np.unique(alike[rows[deciding]], return_inverse=True)
    return _Part(Choices(whole.observations[kept], whole.masks[kept], rows), kept)


def _alike(graph: ObservedGraph, seat: Seat) -> Integers:
    """For each observation, the first that differs from it by no more than a hidden upcard."""
    layout = layout_of(graph.rules, seat)
    hidden = (np.array(layout.fields) == "dealer_upcard") & (graph.rules.dealer_shows == "none")
    keys = graph.choices[seat].observations @ (layout.strides * ~hidden)
    _, firsts, ranks = np.unique(keys, return_index=True, return_inverse=True)
    return firsts[ranks]
