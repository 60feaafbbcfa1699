"""The distribution of a round's winnings under one policy."""

from collections import defaultdict
from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blackjack_env.arrays import Floats
from blackjack_env.game_graph.cards import ENDLESS_PROBABILITY, NO_CARD
from blackjack_env.game_graph.graph import node_reach
from blackjack_env.game_graph.scripted_round import Decision, Ending, SideBet, SplitHands
from blackjack_env.layout import INSURE, SPLIT, cards_by_value
from blackjack_env.rules import MAX_HANDS
from blackjack_env.solver.decision_process import DecisionProcess

Spectrum = NDArray[np.complex128]

_SPLIT_WINNINGS = np.fft.fftfreq(4 * MAX_HANDS + 1, 1 / (4 * MAX_HANDS + 1))  # 0, 1, ... -1
_IMPOSSIBLE = 1e-14  # rounding leaves less than this on winnings that cannot occur


class Distribution(dict[float, float]):
    """A dict from each return to its probability.

    It is exact except for `estimated_share` of the rounds. Those are the rounds with a split in a
    finite shoe, whose hands are treated as independent.
    """

    estimated_share: float = 0.0

    def __repr__(self) -> str:
        mark = f" (estimated for the {self.estimated_share:.2%} of rounds that are split)"
        return super().__repr__() + (mark if self.estimated_share else "")


def distribution(process: DecisionProcess, probabilities: Floats) -> Distribution:
    """Return the probability of each amount that the policy can win in a round.

    The graph leaves out the endings that lose one bet, so that result gets the probability which is
    left over.
    """
    graph, policy = process.graph, np.concatenate([probabilities, process.fixed])
    splits = _SplitRounds(process, policy)
    whole: dict[float, float] = defaultdict(float)
    split: dict[float, float] = defaultdict(float)
    whole[-1.0] = 1.0
    uninsured, insured = _probabilities_of_states(process, policy)
    for masses, side_bets in ((uninsured, 0.0), (insured, _insurance_winnings(process))):
        extras = np.broadcast_to(side_bets, masses.shape[-1])
        for at in np.flatnonzero(masses.any(axis=(1, 2))):
            state, mass = graph.states[at], masses[at]
            if isinstance(state, SplitHands):
                _add(split, splits.joint(state, mass), extras[:, None] + _SPLIT_WINNINGS)
            elif isinstance(state, SideBet):  # insurance moves the loss that is left over
                _add(whole, mass.sum(axis=0), extras - 1)
                whole[-1.0] -= mass.sum()
                continue
            else:
                _add(whole, mass.sum(axis=0), extras + graph.tree.worth(state) - 1)
            _add(whole, -mass.sum(axis=0), extras - 1)
    found = Distribution()
    if split and graph.tree.rules.decks:
        found.estimated_share = float(sum(split.values()))
        split = _tilted(split, process.expected_return(probabilities) - _mean(whole))
    for won in sorted(whole.keys() | split.keys(), key=lambda won: process.sign * won):
        if (probability := whole.get(won, 0) + split.get(won, 0)) > _IMPOSSIBLE:
            found[process.sign * won + 0.0] = float(probability)
    return found


def _probabilities_of_states(process: DecisionProcess, policy: Floats) -> tuple[Floats, Floats]:
    """Return the probability that the round ends, or a pair is split, at each state.

    The arrays are indexed by the state, the dealer's face-up cards and the dealer's final hand. The
    first is for rounds without insurance, and the second is for rounds with it.
    """
    graph, states = process.graph, process.graph.states
    splitting = np.array([isinstance(state, SplitHands) for state in states])
    insuring = np.array([getattr(state, "question", None) == INSURE for state in states])
    counted = np.array([_counted_outcomes(graph.tree, state) for state in states])
    source = graph.state_of[graph.edges["source"]]
    unsplit, insures = ~splitting[source], insuring[source] & (graph.edges["action"] == 1)
    every = node_reach(graph, process.labels, policy, graph.edges[unsplit])
    uninsured = node_reach(graph, process.labels, policy, graph.edges[unsplit & ~insures])
    masses = np.zeros((2, len(states), len(graph.tree.views), counted.shape[1]))
    for outcome, only in enumerate(np.eye(counted.shape[1])):
        odds = graph.expected(counted * only)
        for mass, reach in zip(masses, (uninsured, every - uninsured), strict=True):
            np.add.at(mass[:, :, outcome], graph.state_of, reach * odds)
    return masses[0], masses[1]


def _counted_outcomes(tree: Any, state: Hashable) -> NDArray[np.bool_]:
    """Return a mask of the dealer's final hands for which this state affects the winnings.

    Only a finished hand, a split or an insurance bet does so. For other states it is all False.
    """
    if isinstance(state, SplitHands) or (isinstance(state, SideBet) and state.on_a_natural > 0):
        return np.array([outcome in state.outcomes for outcome in tree.odds.outcomes])
    worth = tree.worth(state)
    ends = not isinstance(state, SideBet) and next(iter(tree.branches(state)), None) is None
    return (worth != 0) & ends


def _insurance_winnings(process: DecisionProcess) -> Floats:
    """Return what the insurance bet wins against each of the dealer's final hands."""
    tree: Any = process.graph.tree
    if not tree.rules.insurance:
        return np.zeros(1)
    return np.array([1.0 if outcome.opening_21 else -0.5 for outcome in tree.odds.outcomes])


class _SplitRounds:
    """Computes the distribution of winnings after a split, given the dealer's cards.

    Given those cards, the split hands are independent if the shoe is endless. Each hand's
    distribution is kept as a discrete Fourier transform, so that adding up the hands' winnings is a
    multiplication.
    """

    def __init__(self, process: DecisionProcess, policy: Floats) -> None:
        graph = process.graph
        self._tree: Any = graph.tree
        rows = np.full((len(graph.states), len(graph.tree.views)), len(policy) - 1)
        np.minimum.at(rows, graph.state_of, process.labels)
        self._probabilities = dict(zip(graph.states, policy[rows][..., None, None], strict=True))
        self._known: dict[Hashable, Any] = {}

    def joint(self, state: SplitHands, mass: Floats) -> Floats:
        """Return the joint probability of each final dealer hand and each total won by the split.

        `mass` is the probability of this split, by the dealer's face-up cards and final hand.
        """
        return np.fft.ifft((mass[..., None] * self._hands(state)).sum(axis=0)).real

    def _hands(self, state: SplitHands) -> Spectrum | float:
        """Return the Fourier transform of the distribution of the waiting hands' total winnings.

        A split hand is waiting until it gets its second card.
        """
        if state.waiting and state not in self._known:
            behind = state._replace(waiting=state.waiting - 1)
            resplit = state._replace(hands_held=state.hands_held + 1, waiting=state.waiting + 1)
            total: Any = 0
            drawn = self._second_cards(state)
            for _, hand, card, _ in self._tree.branches(state):
                if card != NO_CARD:
                    total = total + drawn[card] * self._hand(hand) * self._hands(behind)
                    if isinstance(hand, Decision) and SPLIT in self._tree.moves(hand):
                        again = self._probabilities[hand][:, SPLIT] * self._hands(resplit)
                        total = total + drawn[card] * again
            self._known[state] = total
        return self._known[state] if state.waiting else 1.0

    def _second_cards(self, state: SplitHands) -> Floats:
        """Return the probability of each card value as a split hand's second card."""
        if not self._tree.rules.decks:
            return ENDLESS_PROBABILITY
        left = np.array([0, *cards_by_value(self._tree.rules.decks)])
        left[state.card] -= state.hands_held
        return left / left.sum()

    def _hand(self, state: Any) -> Spectrum:
        """Return the Fourier transform of the distribution of one split hand's winnings.

        The cases in which the hand is split again are left out.
        """
        if isinstance(state, Ending):
            won = [self._tree.won(state, outcome) for outcome in self._tree.odds.outcomes]
            return np.fft.fft(np.equal.outer(won, _SPLIT_WINNINGS.round()))
        if state not in self._known:
            self._known[state] = sum(
                self._probabilities[state][:, action]
                * ENDLESS_PROBABILITY[card]
                * self._hand(after)
                for action, after, card, _ in self._tree.branches(state)
                if action != SPLIT
            )
        return self._known[state]


def _add(probabilities: dict[float, float], masses: Floats, winnings: Floats) -> None:
    """Add each probability to the total for its amount of winnings."""
    for mass, won in zip(masses.ravel().tolist(), winnings.round(9).ravel().tolist(), strict=True):
        probabilities[won] += mass


def _mean(probabilities: dict[float, float]) -> float:
    return sum(won * probability for won, probability in probabilities.items())


def _tilted(probabilities: dict[float, float], wanted: float) -> dict[float, float]:
    """Adjust approximate probabilities so that the sum of probability × winnings is `wanted`.

    The total probability stays the same.
    """
    centre = _mean(probabilities) / sum(probabilities.values())
    spread = sum(probability * (won - centre) ** 2 for won, probability in probabilities.items())
    lean = (wanted - _mean(probabilities)) / spread
    return {
        won: probability * (1 + lean * (won - centre)) for won, probability in probabilities.items()
    }
