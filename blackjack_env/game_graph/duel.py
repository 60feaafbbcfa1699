"""The states of a duel: a round in which the dealer is an agent too."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import cache, partial
from itertools import product
from typing import NamedTuple

import numpy as np

from blackjack_env.arrays import Floats
from blackjack_env.game_graph import hands
from blackjack_env.game_graph.cards import ENDLESS_PROBABILITY
from blackjack_env.game_graph.dealer_odds import view_of
from blackjack_env.game_graph.hands import BUST, Hand
from blackjack_env.game_graph.scripted_round import (
    EITHER_ANSWER,
    NO_CHOICE,
    Branch,
    DecisionPoint,
    player_decision,
)
from blackjack_env.layout import ACE_VALUE, CARD_VALUES, PLAY, STICK, TWIST, Seat
from blackjack_env.rules import Rules


class DuelState(NamedTuple):
    """Both hands, and whose move it is."""

    player: Hand
    dealer: Hand
    player_stuck: bool = False
    dealer_stuck: bool = False
    seat: Seat | None = None  # who decides; nobody during the deal


class Payout(NamedTuple):
    """The end of a round."""

    won: float  # by the player


class Duel:
    """The game tree of a round in which both the player and the dealer are agents.

    The shoe must be endless, as tracking the cards in both hands would make the graph too large.

    With `ends_at_deal`, the dealer is not asked in a round that is decided before its first move.
    """

    def __init__(self, rules: Rules, ends_at_deal: bool = False) -> None:
        self.rules, self._ends_at_deal = rules, ends_at_deal
        shows = "both" if rules.dealer_shows == "both" else "first"  # the dealer sees its upcard
        openings: dict[DuelState, dict[Hashable, float]] = defaultdict(lambda: defaultdict(float))
        views = set()
        for upcard, hole in product(CARD_VALUES, CARD_VALUES):
            hand = hands.dealer_opens(rules, upcard, hole)
            views.add(view := view_of(shows, upcard, hand))
            openings[DuelState(Hand(), hand)][view] += (
                ENDLESS_PROBABILITY[upcard] * ENDLESS_PROBABILITY[hole]
            )
        self.views = sorted(views)
        self.starts = {
            state: np.array([by_view[view] for view in self.views])
            for state, by_view in openings.items()
        }
        # Many branches lead to the same hands.
        self._player_takes = cache(Hand.take)
        self._dealer_takes = cache(partial(hands.dealer_takes, rules))
        self._after_player = cache(self._player_has_moved)
        self._after_dealer = cache(self._dealer_has_moved)

    def branches(self, state: DuelState | Payout) -> Iterator[Branch]:
        if isinstance(state, Payout):
            return
        if state.seat == "player":
            yield from self._player_moves(state)
        elif state.seat == "dealer":
            yield from self._dealer_moves(state)
        else:
            for card in CARD_VALUES:
                dealt = state._replace(player=state.player.take(card)._replace(pair=0))
                seat: Seat | None = "player" if dealt.player.cards == 2 else None
                yield Branch(NO_CHOICE, dealt._replace(seat=seat), card)

    def decision_point(self, state: DuelState | Payout) -> DecisionPoint | None:
        if isinstance(state, Payout) or state.seat is None:
            return None
        player, dealer = state.player, state.dealer
        if state.seat == "dealer":
            fields = {
                "hand_value": dealer.total,
                "usable_ace": dealer.soft,
                "twist_count": dealer.twists,
                "player_twists": player.twists,
                "player_stuck": state.player_stuck and player.total < BUST,
            }
            return DecisionPoint("dealer", fields, EITHER_ANSWER)
        question = ACE_VALUE if self._must_declare(player) else PLAY
        moves = hands.legal_moves(self.rules, player) if question == PLAY else EITHER_ANSWER
        return player_decision(player, question, moves, dealer.twists, state.dealer_stuck)

    def worth(self, state: DuelState | Payout) -> Floats:
        return np.array([1 + state.won if isinstance(state, Payout) else 1.0])

    def endless_odds(self) -> Floats:
        return np.ones((len(self.views), 1))

    def _player_moves(self, state: DuelState) -> Iterator[Branch]:
        hand, after = state.player, partial(self._after_player, state.dealer, state.dealer_stuck)
        if self._must_declare(hand):
            for answer in EITHER_ANSWER:
                yield Branch(answer, after(hand.with_ace_fixed(answer == 1)))
            return
        yield Branch(STICK, after(hand, stuck=True))
        for card in CARD_VALUES if TWIST in hands.legal_moves(self.rules, hand) else ():
            yield Branch(TWIST, after(self._player_takes(hand, card)), card)

    def _player_has_moved(
        self, dealer: Hand, dealer_stuck: bool, hand: Hand, stuck: bool = False
    ) -> DuelState | Payout:
        if self._must_declare(hand):
            return DuelState(hand, dealer, False, dealer_stuck, "player")
        stuck = stuck or hands.legal_moves(self.rules, hand) == (STICK,)
        hand = Hand(hand.total, hand.cards) if stuck else hand
        state = DuelState(hand, dealer, stuck, dealer_stuck)
        owed_a_step = not (dealer_stuck or dealer.twists or self._ends_at_deal)
        if self._is_decided(state):  # a dealer's episode needs a step, though it changes nothing
            return state._replace(seat="dealer") if owed_a_step else self._payout(state)
        return self._next_turn(state)

    def _dealer_moves(self, state: DuelState) -> Iterator[Branch]:
        if self._is_decided(state):
            yield from (Branch(answer, self._payout(state)) for answer in EITHER_ANSWER)
            return
        after = partial(self._after_dealer, state.player, state.player_stuck)
        yield Branch(STICK, after(state.dealer, stuck=True))
        for card in CARD_VALUES:
            yield Branch(TWIST, after(self._dealer_takes(state.dealer, card)), card)

    def _dealer_has_moved(
        self, player: Hand, player_stuck: bool, hand: Hand, stuck: bool = False
    ) -> DuelState | Payout:
        stuck = stuck or not hands.has_room(self.rules, hand)
        return self._next_turn(DuelState(player, hand, player_stuck, stuck))

    def _next_turn(self, state: DuelState) -> DuelState | Payout:
        if state.dealer.total == BUST or (state.player_stuck and state.dealer_stuck):
            return self._payout(state)
        dealers_move = state.player_stuck or state.dealer.cards < state.player.cards
        return state._replace(
            seat="dealer" if dealers_move and not state.dealer_stuck else "player"
        )

    def _must_declare(self, hand: Hand) -> bool:
        return self.rules.declare_aces and hand.soft

    def _is_decided(self, state: DuelState) -> bool:
        return state.player_stuck and not hands.final_hand(self.rules, state.player).needs_showdown

    def _payout(self, state: DuelState) -> Payout:
        player, dealer = hands.final_hand(self.rules, state.player), state.dealer
        return Payout(hands.winnings(self.rules, player, dealer.total, dealer.is_opening_21))
