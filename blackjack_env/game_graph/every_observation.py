"""Lists the observations of a seat, on a lasting shoe too."""

from functools import lru_cache

import numpy as np

from blackjack_env.arrays import Masks, Observations
from blackjack_env.game_graph.observations import duel_observations, scripted_graph
from blackjack_env.layout import BET, MAX_TRUE_COUNT, Seat, layout_of
from blackjack_env.rules import Rules


@lru_cache(maxsize=4)
def every_observation(rules: Rules, seat: Seat) -> tuple[Observations, Masks] | None:
    """All that a seat can meet, against any rival, with the masks; None if there are too many."""
    if rules.dealer_takes_turns:
        return duel_observations(rules, seat)
    if rules.solvable:
        return scripted_graph(rules).choices[seat][:2]
    if not layout_of(rules).tabulable:
        return None
    observations, masks = _at_one_count(rules)
    if not rules.penetration:
        return observations, masks
    counts = np.arange(2 * MAX_TRUE_COUNT + 1)
    counted = np.tile(observations, (len(counts), 1))
    counted[:, layout_of(rules).fields.index("true_count")] = counts.repeat(len(observations))
    return counted, np.tile(masks, (len(counts), 1))


def _at_one_count(rules: Rules) -> tuple[Observations, Masks]:
    """The decisions of one round, and the bet before it, in the layout of these rules."""
    layout, one_round = layout_of(rules), rules.replace(penetration=None, bets=None)
    plays, legal, _ = scripted_graph(one_round).choices["player"]
    observations = np.zeros((len(plays), len(layout.fields)), np.int64)
    observations[:, list(map(layout.fields.index, layout_of(one_round).fields))] = plays
    masks = np.pad(legal, [(0, 0), (0, layout.actions - legal.shape[1])])
    if not rules.bets:
        return observations, masks
    bet = [BET if field == "question" else 0 for field in layout.fields]
    bets = np.arange(layout.actions) < len(rules.bets)
    return np.vstack([observations, bet]), np.vstack([masks, bets])
