"""A step of a round in words, as the players see it, read off the table before and after."""

from collections.abc import Iterator, Sequence

from blackjack_env import Rules
from blackjack_env.envs.view import HandView, TableView
from blackjack_env.layout import (
    ACE_VALUE,
    DEALER,
    DOUBLE,
    INSURE,
    PLAY,
    SPLIT,
    STICK,
    TWIST,
)
from blackjack_env.text import words
from evaluate.game.play.participants import Participant
from evaluate.game.play.round import PlayedMove, RoundStep
from evaluate.game.screen.result_sentences import has_natural

CARDS_SHOWN = {"none": 0, "first": 1, "both": 2}


def deal_lines(step: RoundStep, players: Sequence[Participant], rules: Rules) -> Iterator[str]:
    """The opening cards, if this step dealt them."""
    view = step.view
    if view is None or (step.move and step.move.situation.view):
        return
    for seat, player in enumerate(players):
        cards = words.cards(view.seats[seat].hands[0].cards)
        yield f"{player.does('are')} dealt {cards}: {total_of(step, view, seat, 0)}."
    if shown := view.dealer.cards[: CARDS_SHOWN[rules.dealer_shows]]:
        total = f": {words.total(view.dealer)}" if view.dealer.total and not view.over else ""
        yield f"The dealer shows {words.cards(shown)}{total}."
    else:
        yield "The dealer's two cards lie face down."


def players_lines(step: RoundStep, players: Sequence[Participant], rules: Rules) -> Iterator[str]:
    """The move, and the cards that came to the players after it."""
    move = step.move
    if move and move.situation.seat != DEALER:
        yield _move(move, step, players[move.situation.seat], rules)
    if not (move and move.situation.view and step.view):
        return
    for seat, player in enumerate(players):
        for place, hand in enumerate(step.view.seats[seat].hands):
            if hand.split and len(hand.cards) > 1 and _had_one_card(move, seat, place):
                second = f"{words.cards(hand.cards[1:])} on hand {place + 1}"
                yield f"{player.does('get')} {second}, making {words.total(hand)}."


def dealers_lines(step: RoundStep, rules: Rules) -> Iterator[str]:
    """His announced moves, and at the end of the round his cards."""
    if step.view is None:
        return
    now = step.view.dealer
    before = step.move.situation.view.dealer if step.move and step.move.situation.view else None
    held, was_stuck = (len(before.cards), before.stuck) if before else (2, False)
    if not step.view.over:
        yield from ["The dealer twists."] * (len(now.cards) - held)
        if now.stuck and not was_stuck:
            yield f"The dealer {_sticks(now, rules)}."
        return
    hidden = now.cards[CARDS_SHOWN[rules.dealer_shows] : held]
    if rules.peek and has_natural(now, rules):
        yield f"The dealer peeks, and turns over {words.cards(hidden or now.cards)}: a natural."
        return
    if hidden:
        yield f"The dealer turns over {words.cards(hidden)}."
    yield from (f"The dealer twists: {words.cards([card])}." for card in now.cards[held:])
    if words.is_bust(now):
        yield f"The dealer is bust with {now.total}."
    elif now.stuck and not was_stuck:
        yield f"The dealer {_sticks(now, rules)} on {now.total}."
    else:
        yield f"The dealer has {now.total}."


def total_of(step: RoundStep, view: TableView, seat: int, place: int) -> str:
    asked = step.next_situation
    ace_is_open = asked is not None and (asked.seat, asked.question) == (seat, ACE_VALUE)
    return words.total(view.seats[seat].hands[place], ace_is_open)


def _move(move: PlayedMove, step: RoundStep, player: Participant, rules: Rules) -> str:
    situation, action = move
    if move.is_bet and rules.bets and not rules.bets[action]:
        return f"{player.does('sit')} this round out."
    verb, _, rest = words.action(situation.question, action, rules).partition(" ")
    if move.is_bet or not (situation.view and step.view):
        return f"{player.does(verb)} {'$' if player.stake else ''}{rest}."
    if situation.question == INSURE:
        if len(situation.offered) == 1:
            return f"{player.name} cannot afford insurance."
        return f"{player.does('take' if action else 'decline')} insurance."
    place = situation.view.seats[situation.seat].playing
    was, hand = (view.seats[situation.seat].hands[place] for view in (situation.view, step.view))
    total = total_of(step, step.view, situation.seat, place)
    text = player.does(verb)
    if situation.question == ACE_VALUE:
        text += f" the ace as {rest}, making {total}"
    elif action == STICK:
        text += f" on {total}"
    elif action in (TWIST, DOUBLE) and len(hand.cards) > len(was.cards):
        text += f": {words.cards(hand.cards[-1:])}, making {total}"
    if hand.stuck and is_out_of_twists(hand, rules):
        text += f". {player.does('have')} {twisted(hand)} and {player.verb('are')} stuck"
    return f"Hand {place + 1}. {text}." if was.split else f"{text}."


def _had_one_card(move: PlayedMove, seat: int, place: int) -> bool:
    """Whether this hand waited for its second card, or has been made by the move."""
    situation = move.situation
    held = situation.view.seats[seat] if situation.view else None
    if held is None or place >= len(held.hands):
        return True
    just_split = (situation.seat, situation.question, move.action) == (seat, PLAY, SPLIT)
    return len(held.hands[place].cards) == 1 or (just_split and place == held.playing)


def _sticks(dealer: HandView, rules: Rules) -> str:
    return f"has {twisted(dealer)} and is stuck" if is_out_of_twists(dealer, rules) else "sticks"


def is_out_of_twists(hand: HandView, rules: Rules) -> bool:
    return len(hand.cards) - 2 == rules.max_twists and not (words.is_bust(hand) or hand.doubled)


def twisted(hand: HandView) -> str:
    return f"twisted {words.times(len(hand.cards) - 2)}"
