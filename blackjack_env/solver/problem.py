"""One seat's task: pick an action for each label, while the other seat's play is fixed."""

import numpy as np

from blackjack_env.policies import Masks
from blackjack_env.solver import flows
from blackjack_env.solver.cards import Floats
from blackjack_env.solver.graph import Graph, Integers

TIE = 1e-12  # actions whose values are closer than this are equally good
_TREMBLE = 1e-12  # the chance of a stray move, which gives weights where best play never goes
_MOST_SWEEPS = 100


class Problem:
    """The seat's own labels come first. `fixed` holds the chances for all later ones."""

    def __init__(
        self, graph: Graph, labels: Integers, masks: Masks, fixed: Floats, sign: int
    ) -> None:
        self.graph, self.labels, self.masks, self.fixed, self.sign = (
            graph,
            labels,
            masks,
            fixed,
            sign,
        )

    def expected_return(self, chances: Floats) -> float:
        return self.sign * (float((self.graph.start * self.values(chances)).sum()) - 1)

    def values(self, chances: Floats) -> Floats:
        return flows.values(self.graph, self.labels, np.concatenate([chances, self.fixed]))

    def weigh(self, chances: Floats, values: Floats) -> tuple[Floats, Floats]:
        """Under `chances`: how often each label is met, and that times each action's value."""
        table = np.concatenate([chances, self.fixed])
        reach = flows.reach(self.graph, self.labels, table)
        gains = flows.gains(self.graph, self.labels, reach, values, table.shape)[: len(chances)]
        met = (reach * self.graph.possible).ravel()
        visits = np.bincount(self.labels.ravel(), met, len(table))[: len(chances)]
        return visits.astype(float), self.sign * (gains - visits[:, None])

    def certain(self, actions: Integers) -> Floats:
        return np.eye(self.masks.shape[1])[actions]

    def best_play(self, actions: Integers) -> tuple[Integers, Floats]:
        """Policy iteration from these actions. Returns its fixed point and the action values."""
        actions, rows = actions.copy(), np.arange(len(actions))
        for _ in range(_MOST_SWEEPS):
            chances = self.certain(actions)
            visits, gains = self.weigh(chances + _TREMBLE * self.masks, self.values(chances))
            worth = np.where(self.masks, gains / np.where(visits, visits, 1)[:, None], -np.inf)
            better = worth.max(axis=1) > worth[rows, actions] + TIE
            if not better.any():
                break
            actions[better] = worth[better].argmax(axis=1)
        return actions, worth
