"""The `GameTree` protocol, and the tree of a round against the scripted dealer.

The dealer's hand is never played out here. A state keeps the set of the dealer's outcomes that are
still possible, and `DealerOdds` gives their probabilities.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cache, lru_cache
from typing import Any, NamedTuple, Protocol

import numpy as np

from blackjack_env.arrays import Floats
from blackjack_env.game_graph.cards import NO_CARD
from blackjack_env.game_graph.dealer_odds import DealerOdds, DealerOutcome, DealerView
from blackjack_env.game_graph.hands import (
    BUST,
    FinalHand,
    Hand,
    final_hand,
    legal_moves,
    winnings,
)
from blackjack_env.layout import (
    ACE_VALUE,
    CARD_VALUES,
    DOUBLE,
    INSURE,
    PLAY,
    SPLIT,
    STICK,
    SURRENDER,
    TWIST,
    Seat,
)
from blackjack_env.rules import Rules

NO_CHOICE = 0  # the action on a branch that leaves a state in which nobody decides
EITHER_ANSWER = (0, 1)


class Branch(NamedTuple):
    """An edge of the game tree: an action, the state it leads to, and any card drawn on the way.

    With `sign=-1`, the branch's value is subtracted and not added. Only splits need that.
    """

    action: int
    to: Hashable
    card: int = NO_CARD  # drawn on the way
    sign: int = 1


class DecisionPoint(NamedTuple):
    """A decision in the game tree: who makes it, what they observe, and their legal moves.

    `fields` leaves out the dealer's face-up cards, which are tracked separately.
    """

    seat: Seat
    fields: dict[str, int]
    moves: tuple[int, ...]


class GameTree(Protocol):
    """The interface of a round's game tree: its states, and the branches that leave each one."""

    rules: Rules
    views: list[DealerView]
    starts: dict[Any, Floats]  # a weight for each view

    def branches(self, state: Any) -> Iterable[Branch]: ...

    def decision_point(self, state: Any) -> DecisionPoint | None: ...

    def worth(self, state: Any) -> Floats:
        """Return the state's payoff or weight, for each final hand that the dealer can end with.

        At a decision it is 1 if that hand is still possible. At an ending it is what the player
        gets back: the winnings plus the opening bet. So the loss of one bet is worth 0, and the
        graph can leave it out.
        """
        ...

    def endless_odds(self) -> Floats:
        """Return the weights for `worth` in an endless shoe.

        Each is the probability of the dealer's face-up cards (row) and final hand (column).
        """
        ...


def player_decision(
    hand: Hand, question: int, moves: tuple[int, ...], dealer_twists: int, dealer_stuck: bool
) -> DecisionPoint:
    """Describe a player's decision: its legal moves, and the observation fields of the hand.

    All such fields are filled in, even those that the current rules do not show.
    """
    undeclared = question == ACE_VALUE
    playable = moves if question == PLAY else ()
    fields = {
        "hand_value": hand.points if undeclared else hand.total,
        "usable_ace": hand.soft and not undeclared,
        "twist_count": hand.twists,
        "dealer_twists": dealer_twists,
        "dealer_stuck": dealer_stuck,
        "pair": hand.pair * (SPLIT in playable),
        "can_twist": TWIST in playable,
        "can_double": DOUBLE in playable,
        "can_surrender": SURRENDER in playable,
        "question": question,
    }
    return DecisionPoint("player", fields, moves)


def explore(tree: GameTree) -> dict[Any, list[Branch]]:
    """Return every state with its branches, ordered so that a state precedes all that follow it."""
    found: dict[Any, list[Branch]] = {}

    def visit(state: Hashable) -> None:
        branches = list(tree.branches(state))
        for branch in branches:
            if branch.to not in found:
                visit(branch.to)
        found[state] = branches

    for start in tree.starts:
        visit(start)
    return dict(reversed(found.items()))


DealerOutcomes = frozenset[DealerOutcome]


class Dealing(NamedTuple):
    """The state before the player's first or second card."""

    hand: Hand


class Decision(NamedTuple):
    """A state in which the player is asked a question."""

    hand: Hand
    outcomes: DealerOutcomes
    question: int = PLAY
    hands_held: int = 1
    waiting: int = 0  # split hands that are yet to get a second card


class SplitHands(NamedTuple):
    """The state after a split, in which one-card hands wait to be played one after another."""

    card: int
    outcomes: DealerOutcomes
    hands_held: int
    waiting: int


class Ending(NamedTuple):
    """A state in which the player's hand is finished.

    `outcomes` holds the final hands that the dealer may still have.
    """

    outcomes: DealerOutcomes
    hand: FinalHand
    stake: int = 1
    surrendered: bool = False


class SideBet(NamedTuple):
    """A leaf of the game tree for money besides the opening bet: insurance, or a split's bet."""

    outcomes: DealerOutcomes
    on_a_natural: float
    otherwise: float


class ScriptedRound:
    """The `GameTree` of a round against the scripted dealer.

    With `ends_at_deal`, a round that is decided at the deal ends there and nobody is asked.
    """

    def __init__(self, rules: Rules, ends_at_deal: bool = False) -> None:
        self.rules = rules
        self.odds = DealerOdds(rules)
        self.views = self.odds.views
        self.starts = {Dealing(Hand()): np.ones(len(self.views))}
        self._ends_at_deal = ends_at_deal
        self._after_a_card = cache(lambda *decision: tuple(self._arrive(Decision(*decision))))

    def branches(self, state: Hashable) -> Iterator[Branch]:
        if isinstance(state, Dealing):
            for card in CARD_VALUES:
                yield from _each(NO_CHOICE, self._dealt(state.hand.take(card)), card)
        elif isinstance(state, SplitHands):
            yield from self._next_split_hand(state)
        elif isinstance(state, Decision):
            for action in self.moves(state):
                yield from self._answer(state, action)

    def decision_point(self, state: Hashable) -> DecisionPoint | None:
        if not isinstance(state, Decision):
            return None
        turns = max(state.hand.twists - (state.question == ACE_VALUE), 0)
        twists = min(outcome.twists for outcome in state.outcomes)
        moves = self.moves(state)
        return player_decision(
            state.hand, state.question, moves, min(twists, turns), twists < turns
        )

    def worth(self, state: Hashable) -> Floats:
        outcomes = self.odds.outcomes
        if isinstance(state, Ending):
            return np.array(
                [outcome in state.outcomes and 1 + self.won(state, outcome) for outcome in outcomes]
            )
        if isinstance(state, SideBet):
            return np.array(
                [outcome in state.outcomes and self.won(state, outcome) for outcome in outcomes]
            )
        return np.array(
            [isinstance(state, Decision) and outcome in state.outcomes for outcome in outcomes]
        )

    def endless_odds(self) -> Floats:
        return self.odds.endless()

    def won(self, state: Ending | SideBet, outcome: DealerOutcome) -> float:
        """Return what the player wins on a finished hand or side bet, given the dealer's hand."""
        rules = self.rules
        if isinstance(state, SideBet):
            return state.on_a_natural if outcome.opening_21 else state.otherwise
        if state.surrendered:
            too_late = outcome.opening_21 and rules.naturals == "both" and rules.surrender == "late"
            return -1.0 if too_late else -0.5
        return winnings(rules, state.hand, outcome.total, outcome.opening_21) * state.stake

    def moves(self, state: Decision) -> tuple[int, ...]:
        if state.question != PLAY:
            return EITHER_ANSWER
        return legal_moves(self.rules, state.hand, state.hands_held)

    def _dealt(self, hand: Hand) -> Iterator[Hashable]:
        if hand.cards == 1:
            yield Dealing(hand)
            return
        insurable, others = _divide(
            frozenset(self.odds.outcomes), lambda outcome: outcome.insurable
        )
        if insurable:
            yield Decision(hand, insurable, INSURE)
        yield from self._arrive(Decision(hand, others), may_end=self._ends_at_deal)

    def _arrive(self, state: Decision, may_end: bool = True) -> Iterator[Hashable]:
        """Yield the states that can follow a change to the player's hand, such as a new card.

        `may_end` is False before an episode's first step, as `reset` cannot end an episode.
        """
        rules, hand, outcomes = self.rules, state.hand, state.outcomes
        if rules.declare_aces and hand.soft:
            yield state._replace(question=ACE_VALUE)
        elif may_end and self.moves(state) == (STICK,):
            yield self._ending(hand, outcomes)
        elif rules.dealer_takes_turns and hand.twists:
            yield from self._dealer_moves(state)
        elif may_end and rules.surrender != "early":
            peeked, outcomes = self._peek(outcomes)
            yield from [self._ending(hand, peeked)] if peeked else []
            yield state._replace(outcomes=outcomes) if peeked else state
        else:
            yield state

    def _dealer_moves(self, state: Decision) -> Iterator[Hashable]:
        """Yield the states after a dealer who takes turns has answered the player's twist."""
        turn = state.hand.twists
        bust, outcomes = _divide(
            state.outcomes, lambda outcome: outcome.total == BUST and outcome.twists == turn
        )
        if bust:
            yield self._ending(state.hand, bust)
        stuck, outcomes = _divide(
            outcomes, lambda outcome: self.rules.dealer_announces and outcome.twists < turn
        )
        yield from (state._replace(outcomes=heard) for heard in (stuck, outcomes) if heard)

    def _answer(self, state: Decision, action: int) -> Iterator[Branch]:
        if state.question == ACE_VALUE:
            hand = state.hand.with_ace_fixed(action == 1)
            yield from _each(action, self._arrive(Decision(hand, state.outcomes)))
        elif state.question == INSURE:
            yield from _each(action, self._arrive(Decision(state.hand, state.outcomes)))
            if action == 1:
                yield Branch(action, SideBet(state.outcomes, on_a_natural=1.0, otherwise=-0.5))
        elif action == STICK:
            yield Branch(action, self._ending(state.hand, state.outcomes))
        elif action == SURRENDER:
            yield Branch(action, Ending(state.outcomes, FinalHand(BUST), surrendered=True))
        else:
            peeked, outcomes = self._peek(state.outcomes)
            if peeked:
                yield Branch(action, self._ending(state.hand, peeked))
            state = state._replace(outcomes=outcomes)
            yield from self._split(state) if action == SPLIT else self._draw(state, action)

    def _draw(self, state: Decision, action: int) -> Iterator[Branch]:
        for card in CARD_VALUES:
            hand = state.hand.take(card)
            if action == DOUBLE or hand.points == BUST:
                stake = 1 + (action == DOUBLE)
                yield Branch(action, self._ending(hand, state.outcomes, stake), card)
            else:
                yield from _each(action, self._after_a_card(hand, state.outcomes), card)

    def _next_split_hand(self, state: SplitHands) -> Iterator[Branch]:
        """Yield the branches that deal the next split hand its second card.

        The cards that one hand draws average out for the hands after it, so each hand is valued by
        itself.
        """
        if not state.waiting:
            return
        behind = state._replace(waiting=state.waiting - 1)
        yield Branch(NO_CHOICE, behind)
        for card in CARD_VALUES:
            hand = Hand(split_from=state.card).take(state.card).take(card)
            place = (state.hands_held, behind.waiting) if hand.pair else ()
            yield from _each(
                NO_CHOICE, self._arrive(Decision(hand, state.outcomes, PLAY, *place)), card
            )

    def _split(self, state: Decision) -> Iterator[Branch]:
        """Yield the branches of a split.

        Any waiting hands were already valued as if this split did not happen. So a branch with a
        negative sign cancels them, and another counts them again with the two new hands.
        """
        card, outcomes, held, waiting = (
            state.hand.pair,
            state.outcomes,
            state.hands_held,
            state.waiting,
        )
        yield Branch(SPLIT, SplitHands(card, outcomes, held, waiting), sign=-1)
        yield Branch(SPLIT, SplitHands(card, outcomes, held + 1, waiting + 2))
        yield Branch(SPLIT, SideBet(outcomes, -1.0, -1.0))  # the new hand's stake

    def _peek(self, outcomes: DealerOutcomes) -> tuple[DealerOutcomes, DealerOutcomes]:
        """Divide the dealer's possible final hands into two-card 21s found by peeking, and others.

        If the rules have no peek, the first set is empty.
        """
        return _naturals_apart(outcomes) if self.rules.peek else (frozenset(), outcomes)

    def _ending(self, hand: Hand, outcomes: DealerOutcomes, stake: int = 1) -> Ending:
        return Ending(outcomes, final_hand(self.rules, hand), stake)


def _each(action: int, states: Iterable[Hashable], card: int = NO_CARD) -> Iterator[Branch]:
    return (Branch(action, state, card) for state in states)


@lru_cache(maxsize=64)
def _naturals_apart(outcomes: DealerOutcomes) -> tuple[DealerOutcomes, DealerOutcomes]:
    return _divide(outcomes, lambda outcome: outcome.opening_21)


def _divide(
    outcomes: DealerOutcomes, test: Callable[[DealerOutcome], bool]
) -> tuple[DealerOutcomes, DealerOutcomes]:
    """Return the outcomes that pass the test, and the rest."""
    passing = frozenset(filter(test, outcomes))
    return passing, (outcomes - passing if passing else outcomes)
