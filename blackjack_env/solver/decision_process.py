"""One seat's task: pick an action for each label, while the other seat's play is fixed."""

from dataclasses import dataclass

import numpy as np

from blackjack_env.arrays import Floats, Integers, Masks
from blackjack_env.game_graph import flows
from blackjack_env.game_graph.weighted import Graph

TIE = 1e-12  # actions whose values are closer than this are equally good
_TREMBLE = 1e-12  # the probability of a stray move, which gives weights where best play never goes
_MOST_SWEEPS = 100


@dataclass(frozen=True, eq=False)
class DecisionProcess:
    """The seat's own labels come first. `fixed` holds the policy for all later ones."""

    graph: Graph
    labels: Integers
    masks: Masks
    fixed: Floats
    sign: int  # -1 for the dealer, as the graph's payoffs are the player's

    def expected_return(self, policy: Floats) -> float:
        return self.sign * (float((self.graph.start * self.values(policy)).sum()) - 1)

    def values(self, policy: Floats, discount: float = 1) -> Floats:
        """What arriving at each node is worth, with the opening bet returned."""
        table, paid = np.concatenate([policy * discount, self.fixed]), self.graph.payoffs
        if discount < 1:  # the returned bet must not shrink with the winnings
            paid = paid + (1 - discount) * self.graph.possible * (self.labels < len(policy))
        return flows.values(self.graph, self.labels, table, paid)

    def visits_and_gains(self, policy: Floats, values: Floats) -> tuple[Floats, Floats]:
        """Under this policy: how often each label is met, and that times each action's value."""
        table = np.concatenate([policy, self.fixed])
        reach = flows.reach(self.graph, self.labels, table)
        gains = flows.gains(self.graph, self.labels, reach, values, table.shape)[: len(policy)]
        met = (reach * self.graph.possible).ravel()
        visits = np.bincount(self.labels.ravel(), met, len(table))[: len(policy)]
        return visits.astype(float), self.sign * (gains - visits[:, None])

    def with_trembles(self, policy: Floats, discount: float = 1) -> tuple[Floats, Floats]:
        """As `visits_and_gains`, with a tiny weight also for labels that it never reaches."""
        return self.visits_and_gains(policy + _TREMBLE * self.masks, self.values(policy, discount))

    def deterministic(self, actions: Integers) -> Floats:
        return np.eye(self.masks.shape[1])[actions]

    def best_play(self, actions: Integers, discount: float = 1) -> tuple[Integers, Floats]:
        """Policy iteration from these actions. Returns its fixed point and the action values."""
        actions, rows = actions.copy(), np.arange(len(actions))
        for _ in range(_MOST_SWEEPS):
            visits, gains = self.with_trembles(self.deterministic(actions), discount)
            worth = np.where(self.masks, gains / np.where(visits, visits, 1)[:, None], -np.inf)
            better = worth.max(axis=1) > worth[rows, actions] + TIE
            if not better.any():
                break
            actions[better] = worth[better].argmax(axis=1)
        return actions, worth
