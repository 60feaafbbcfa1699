"""A step of a round in words, for a person in the dealer's chair. The player's cards are hidden."""

from collections.abc import Iterator

from blackjack_env import Rules
from blackjack_env.envs.view import HandView
from blackjack_env.layout import DEALER, PLAY, STICK, TWIST
from blackjack_env.text import words
from evaluate.game.play.participants import Participant
from evaluate.game.play.round import PlayedMove, RoundStep
from evaluate.game.screen.move_sentences import CARDS_SHOWN, is_out_of_twists, twisted


def lines(step: RoundStep, player: Participant, rules: Rules) -> Iterator[str]:
    if step.view is None:
        return
    own, theirs = step.view.dealer, step.view.seats[0].hands[0]
    if step.move is None:
        shown = own.cards[: CARDS_SHOWN[rules.dealer_shows]]
        seen = words.cards(shown) if shown else "neither of yours"
        yield f"You deal yourself {words.cards(own.cards)}: {words.total(own)}."
        yield f"{player.does('get')} two cards face down, and sees {seen}."
    elif step.move.situation.seat == DEALER:
        yield _own_move(step.move, own, rules)
    elif step.move.situation.question == PLAY:  # the declaring of an ace goes unheard
        yield f"{player.does('twist' if step.move.action == TWIST else 'stick')}."
    if theirs.stuck and not step.view.over and not _chose_to_stick(step.move):
        yield f"{player.does('are')} stuck."
    if step.view.over:
        yield f"{player.name} turns over {words.cards(theirs.cards)}: {words.total(theirs)}."


def _own_move(move: PlayedMove, hand: HandView, rules: Rules) -> str:
    if move.action == STICK:
        return f"You stick on {words.total(hand)}."
    stuck = f" You have {twisted(hand)} and are stuck." * is_out_of_twists(hand, rules)
    return f"You twist: {words.cards(hand.cards[-1:])}, making {words.total(hand)}.{stuck}"


def _chose_to_stick(move: PlayedMove | None) -> bool:
    """Or was stuck already, as he is when the dealer moves on alone."""
    if move is None:
        return False
    situation = move.situation
    return situation.seat == DEALER or (situation.question, move.action) == (PLAY, STICK)
