"""Policy evaluation and policy iteration for one seat, in one round."""

from dataclasses import dataclass

import numpy as np

from blackjack_env.arrays import Floats, Integers, Masks
from blackjack_env.game_graph.graph import Graph, action_gains, node_reach, node_values

TIE = 1e-12  # actions whose values are closer than this are equally good
TREMBLE = 1e-12  # the probability of a random move; see `with_trembles`
MOST_SWEEPS = 100  # of policy iteration


@dataclass(frozen=True, eq=False)
class DecisionProcess:
    """The decision problem that one seat faces in one round, with methods that solve it.

    `labels` gives each node and view its row in an array of action probabilities. A `policy` holds
    the first rows of that array, one for each of the seat's observations. `fixed` holds the rest:
    a row for the nodes where nobody decides, and the rival's policy if there is a rival.

    The graph leaves out the endings that lose one bet, which are worth `loss`. So `payoffs` holds
    what each other ending is worth above `loss`.
    """

    graph: Graph
    labels: Integers
    masks: Masks
    fixed: Floats
    sign: int  # -1 for the dealer, as the payoffs are the player's
    payoffs: Floats
    loss: float = -1

    def expected_return(self, policy: Floats, discount: float = 1) -> float:
        """Return the seat's expected return from the start of the round."""
        if discount == 1:
            return self.sign * (float((self.graph.start * self.values(policy)).sum()) + self.loss)
        # A policy that takes no action reaches only the first decisions, which are not discounted.
        _, gains = self.visits_and_gains(np.zeros(policy.shape), self.values(policy, discount))
        return float((policy * gains).sum())

    def values(self, policy: Floats, discount: float = 1) -> Floats:
        """Return each graph node's value under this policy, relative to losing one bet."""
        both_seats, paid = np.concatenate([policy * discount, self.fixed]), self.payoffs
        if discount < 1:  # `loss` is part of every value, and must be discounted with the rest
            deciding = self.graph.possible * (self.labels < len(policy))
            paid = paid - (1 - discount) * self.loss * deciding
        return node_values(self.graph, self.labels, both_seats, paid)

    def reach(self, policy: Floats) -> Floats:
        """Return how likely the cards and this policy's actions are to lead to each graph node."""
        return node_reach(self.graph, self.labels, np.concatenate([policy, self.fixed]))

    def visits_and_gains(self, policy: Floats, values: Floats) -> tuple[Floats, Floats]:
        """Return each observation's expected visits, and its *gains*: visits × action values.

        An action is valued by the `values` of the nodes that it leads to.
        """
        reach, rows = self.reach(policy), len(policy) + len(self.fixed)
        shape = rows, policy.shape[1]
        gains = action_gains(self.graph, self.labels, reach, values, shape)[: len(policy)]
        met = (reach * self.graph.possible).ravel()
        visits = np.bincount(self.labels.ravel(), met, rows)[: len(policy)]
        return visits.astype(float), self.sign * (gains + self.loss * visits[:, None])

    def with_trembles(self, policy: Floats, discount: float = 1) -> tuple[Floats, Floats]:
        """Return each observation's expected visits under a policy, and visits × action values.

        A *tremble* is a tiny probability added to every legal action. It gives a weight to
        observations that the policy never reaches, so that their action values are defined.
        """
        return self.visits_and_gains(policy + TREMBLE * self.masks, self.values(policy, discount))

    def deterministic(self, actions: Integers) -> Floats:
        """Return the policy that always takes these actions."""
        return np.eye(self.masks.shape[1]).take(actions, axis=0)

    def best_play(
        self, actions: Integers | None = None, discount: float = 1
    ) -> tuple[Integers, Masks]:
        """Run policy iteration from these actions.

        Returns the actions at which it stops, and a mask of all the actions that are as good.
        """
        rows = np.arange(len(self.masks))
        actions = np.zeros_like(rows) if actions is None else actions.copy()
        for _ in range(MOST_SWEEPS):
            visits, gains = self.with_trembles(self.deterministic(actions), discount)
            values = np.where(self.masks, gains / np.where(visits, visits, 1)[:, None], -np.inf)
            best = values.argmax(axis=1)
            is_best = values >= values[rows, best, None] - TIE
            if (settled := is_best[rows, actions]).all():
                break
            actions = np.where(settled, actions, best)
        return actions, is_best
