"""A matchup as the arrays that the kernels read."""

from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blackjack_env.arrays import Floats, Observations
from blackjack_env.compiled.records import Records
from blackjack_env.engine.records import LEAN_TABLE, new_tables
from blackjack_env.engine.rule_record import compile_rules
from blackjack_env.layout import Layout, Seat, layout_of, other_seat
from blackjack_env.rules import Rules


class CompiledMatchup:
    def __init__(self, rules: Rules, seat: Seat, rival: tuple[Observations, Floats] | None) -> None:
        self.rules, self.layout = rules, layout_of(rules, seat)
        self.compiled_rules = compile_rules(rules, seat)
        self.rival = np.empty(0)
        if rival:
            self.rival = _twist_probabilities(layout_of(rules, other_seat(seat)), *rival)

    def tables(self, seeds: NDArray[np.uint64], dtype: np.dtype[Any] = LEAN_TABLE) -> Records:
        return new_tables(seeds, dtype, dealer_decides=len(self.rival) > 0)


def _twist_probabilities(layout: Layout, observations: Observations, policy: Floats) -> Floats:
    """The rival's probability of action 1, by the key of his observation."""
    table = np.zeros(prod(layout.sizes))
    table[observations @ layout.strides] = policy[:, 1]
    return table
