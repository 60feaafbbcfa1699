"""Describes a rule set in a few sentences."""

from collections.abc import Iterator
from fractions import Fraction

from blackjack_env.layout import Seat
from blackjack_env.rules import DEALER_GAMBLES_UP_TO, DEALER_HIGH_ACE_TOTALS, Rules
from blackjack_env.text import words


def describe(rules: Rules, seat: Seat = "player", dealer: str | None = None) -> str:
    """Return the rules in a few sentences, written for the player or the dealer as `seat` says.

    `dealer` is the name of the agent that deals, or None if the dealer follows the fixed rules.
    """
    if seat == "dealer":
        aim = "You are the dealer. Get closer to 21 than the player, without going over."
        return " ".join([aim, _shoe(rules), *_dealing(rules), *_payouts(rules)])
    sentences = [_shoe(rules), *_dealer(rules, dealer), *_moves(rules), *_payouts(rules)]
    aim = "Get closer to 21 than the dealer, without going over."
    return " ".join([aim, *sentences, *_goal(rules)])


def fine_print(rules: Rules) -> str:
    """Return the rules that `describe` leaves out because a blackjack player would know them."""
    low, high = DEALER_HIGH_ACE_TOTALS
    splits = rules.max_hands > 1
    sentences = {
        "To twist (hit) is to take a card, and to stick (stand) is to take no more.": True,
        "Picture cards are Tens. An ace counts 1, or 11 in a soft hand.": True,
        "Whoever goes over 21 first loses at once.": True,
        f"The dealer counts as 11 one opening ace, and one drawn on {low} to {high}.": (
            rules.dealer_fixes_aces
        ),
        "Equal hands draw.": rules.ties == "draw",
        "The player's natural beats a drawn 21, and the dealer's does not.": (
            rules.naturals == "player"
        ),
        "Either side's natural beats a drawn 21.": rules.naturals == "both",
        "A natural only draws with any other 21.": rules.naturals == "bonus",
        "A double stakes a second bet on exactly one more card.": rules.double_on != "none",
        f"Split hands {_may(rules.double_after_split)} double.": (
            splits and rules.double_on != "none"
        ),
        f"Split aces {_may(rules.hit_split_aces)} twist, never double, and "
        f"{_may(rules.resplit_aces and rules.max_hands > 2)} split again.": splits,
        "A surrender loses half the bet.": rules.surrender != "none",
        "Insurance stakes half a bet at 2:1 on a dealer natural.": rules.insurance,
    }
    return " ".join(sentence for sentence, applies in sentences.items() if applies)


def _goal(rules: Rules) -> Iterator[str]:
    if rules.chips and rules.goal:
        start = words.counted(rules.chips, "chip")
        yield f"You start with {start}, and play until you have {rules.goal:,} or cannot bet."
        yield "Only reaching that goal counts."
        if not rules.bets:
            yield "Every bet is 1 chip."


def _may(allowed: bool) -> str:
    return "may" if allowed else "may not"


def _shoe(rules: Rules) -> str:
    if not rules.decks:
        return "The shoe is endless."
    lasting = f"dealt to {rules.penetration:.0%}" if rules.penetration else "shuffled each round"
    return f"{words.counted(rules.decks, 'deck')}, {lasting}."


def _dealer(rules: Rules, agent: str | None) -> Iterator[str]:
    if agent:
        yield f"The dealer is {agent}, who may stick on any total."
    else:
        soft_17 = " and on soft 17" if rules.dealer_hits_soft_17 else ""
        yield f"The dealer twists below {rules.dealer_sticks_on}{soft_17}."
        if rules.dealer_gambles:
            yield f"Up to {DEALER_GAMBLES_UP_TO} he gambles {rules.dealer_gambles:.0%} of the time."
    if rules.dealer_takes_turns:
        yield "He moves after each move of yours" + ("." if rules.dealer_announces else ", unseen.")
    if rules.dealer_fixes_aces:
        yield "His aces keep the value that they take on arrival."
    if rules.peek:
        yield "He peeks for a natural."


def _dealing(rules: Rules) -> Iterator[str]:
    yield "You move after each move of the player's, and may stick on any total."
    yield f"He {'hears' if rules.dealer_announces else 'does not hear'} your moves."
    if rules.dealer_fixes_aces:
        yield "Your aces keep the value that they take on arrival."
    yield from _twist_limit(rules)


def _twist_limit(rules: Rules) -> Iterator[str]:
    if rules.max_twists:
        yield f"Whoever has twisted {words.times(rules.max_twists)} is stuck."


def _moves(rules: Rules) -> Iterator[str]:
    yield from _twist_limit(rules)
    if rules.declare_aces:
        yield "You declare each ace 1 or 11."
    doubling = "any two cards" if rules.double_on == "any" else rules.double_on
    moves = {
        f"double on {doubling}": rules.double_on != "none",
        f"split to {rules.max_hands} hands": rules.max_hands > 1,
        f"surrender {rules.surrender}": rules.surrender != "none",
        "insure": rules.insurance,
    }
    if any(moves.values()):
        yield f"You may {words.listed(move for move in moves if moves[move])}."


def _payouts(rules: Rules) -> Iterator[str]:
    if rules.bets and not rules.bets[0]:
        yield "A bet of 0 sits a round out."
    if rules.naturals != "none":
        odds = Fraction(rules.natural_pays).limit_denominator()
        yield f"A natural, 21 on two cards, pays {odds.numerator}:{odds.denominator}."
    if "charlie" in rules.in_force:
        unless = ", unless the dealer has a natural" * (rules.naturals == "both")
        yield f"A Charlie, a player's {rules.charlie} cards that are not bust, wins 1:1{unless}."
    if rules.ties != "draw":
        yield f"Ties go to the {rules.ties}."
