"""One seat's task: pick an action for each label, while the other seat's play is fixed."""

from dataclasses import dataclass

import numpy as np

from blackjack_env.arrays import Floats, Integers, Masks
from blackjack_env.game_graph import flows
from blackjack_env.game_graph.weighted import Graph

TIE = 1e-12  # actions whose values are closer than this are equally good
_TREMBLE = 1e-12  # the chance of a stray move, which gives weights where best play never goes
_MOST_SWEEPS = 100


@dataclass(frozen=True, eq=False)
class Problem:
    """The seat's own labels come first. `fixed` holds the chances for all later ones."""

    graph: Graph
    labels: Integers
    masks: Masks
    fixed: Floats
    sign: int  # -1 for the dealer, as the graph's payoffs are the player's

    def expected_return(self, chances: Floats) -> float:
        return self.sign * (float((self.graph.start * self.values(chances)).sum()) - 1)

    def values(self, chances: Floats, discount: float = 1) -> Floats:
        """What arriving at each node is worth, with the opening bet returned."""
        table, paid = np.concatenate([chances * discount, self.fixed]), self.graph.payoffs
        if discount < 1:  # the returned bet must not shrink with the winnings
            paid = paid + (1 - discount) * self.graph.possible * (self.labels < len(chances))
        return flows.values(self.graph, self.labels, table, paid)

    def weigh(self, chances: Floats, values: Floats) -> tuple[Floats, Floats]:
        """Under `chances`: how often each label is met, and that times each action's value."""
        table = np.concatenate([chances, self.fixed])
        reach = flows.reach(self.graph, self.labels, table)
        gains = flows.gains(self.graph, self.labels, reach, values, table.shape)[: len(chances)]
        met = (reach * self.graph.possible).ravel()
        visits = np.bincount(self.labels.ravel(), met, len(table))[: len(chances)]
        return visits.astype(float), self.sign * (gains - visits[:, None])

    def weigh_everywhere(self, chances: Floats, discount: float = 1) -> tuple[Floats, Floats]:
        """As `weigh`, with a tiny weight also for labels that these chances never reach."""
        return self.weigh(chances + _TREMBLE * self.masks, self.values(chances, discount))

    def certain(self, actions: Integers) -> Floats:
        return np.eye(self.masks.shape[1])[actions]

    def best_play(self, actions: Integers, discount: float = 1) -> tuple[Integers, Floats]:
        """Policy iteration from these actions. Returns its fixed point and the action values."""
        actions, rows = actions.copy(), np.arange(len(actions))
        for _ in range(_MOST_SWEEPS):
            visits, gains = self.weigh_everywhere(self.certain(actions), discount)
            worth = np.where(self.masks, gains / np.where(visits, visits, 1)[:, None], -np.inf)
            better = worth.max(axis=1) > worth[rows, actions] + TIE
            if not better.any():
                break
            actions[better] = worth[better].argmax(axis=1)
        return actions, worth
