"""A matchup as the arrays that the kernels read."""

from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blackjack_env.compiled.records import Records
from blackjack_env.engine.records import LEAN_TABLE, new_tables
from blackjack_env.engine.rule_record import compile_rules
from blackjack_env.layout import layout_of, other_seat
from blackjack_env.matchup import Matchup


class CompiledMatchup:
    def __init__(self, matchup: Matchup) -> None:
        self.rules, self.layout = matchup.rules, matchup.layout
        self.compiled_rules = compile_rules(matchup.rules, matchup.seat)
        self.rival = np.empty(0) if matchup.rival is None else _twist_probabilities(matchup)

    def tables(self, seeds: NDArray[np.uint64], dtype: np.dtype[Any] = LEAN_TABLE) -> Records:
        return new_tables(seeds, dtype, dealer_decides=len(self.rival) > 0)


def _twist_probabilities(matchup: Matchup) -> NDArray[np.float64]:
    """The rival's probability of action 1, by the key of his observation."""
    layout = layout_of(matchup.rules, other_seat(matchup.seat))
    observations, policy = matchup.rival_table
    table = np.zeros(prod(layout.sizes))
    table[observations @ layout.strides] = policy[:, 1]
    return table
