"""Describes a round in sentences and scenes, by comparing the table before and after each move."""

from collections.abc import Iterator, Sequence

from blackjack_env.engine.table.view import HandView, TableView
from blackjack_env.layout import ACE_VALUE, DEALER, DOUBLE, INSURE, PLAY, SPLIT, STICK, TWIST
from blackjack_env.matchup import Matchup
from blackjack_env.text import words
from evaluate.game.round import Move, Situation, stake_noun, worded
from evaluate.game.seats import THE_DEALER, YOU, Agent, Participant
from evaluate.game.view_protocol import Scene, Sentence, ShownHand

# Why a hand won or lost, for each of the engine's outcomes. An outcome that is not listed here is
# the name of a winning hand, such as "natural".
_REASONS = {
    "lower total": "{his} {dealer_total} beats {player.whose} {total}",
    "equal totals": "{player.called} and {dealer.called} both have {total}{tie}",
    "higher total": "{total} beats {dealer.whose} {dealer_total}",
    "bust": "{player.called} went bust with {total}",
    "dealer bust": "{dealer.called} went bust with {dealer_total}",
    "surrender": "{player.called} surrendered",
    "surrender to a natural": "{player.called} surrendered too late, to a natural",
    "dealer natural": "{his} natural beats {player.whose} {total}",
    "two naturals": "{player.called} and {dealer.called} both have a natural{tie}",
}


class Commentary:
    """Describes a round in words, from the point of view of the person at the screen.

    Where a method takes a `move`, None stands for the opening deal.
    """

    def __init__(self, matchup: Matchup, players: Sequence[Participant]) -> None:
        self._matchup, self._rules, self._players = matchup, matchup.rules, players
        self._dealing = matchup.seat == "dealer"
        self._dealer = Participant(YOU if self._dealing else THE_DEALER)
        self._noun = stake_noun(self._rules)
        self._shown = ("none", "first", "both").index(self._rules.dealer_shows)

    def of_move(self, move: Move, view: TableView) -> Iterator[Sentence]:
        """Describe the move, and any second cards that split hands were dealt after it."""
        situation, action = move
        who = self._dealer if situation.seat == DEALER else self._players[situation.seat]
        if self._dealing == (situation.seat == DEALER):
            yield Sentence(self._visible_move(who, move, view), lingers=isinstance(who, Agent))
            yield from map(Sentence, _second_cards(who, move, view))
        elif self._dealing and situation.question == PLAY:  # the dealer is not told of an ace
            yield Sentence(f"{who.does(situation.name_of(action))}.", lingers=True)

    def of_table(self, move: Move | None, view: TableView) -> Iterator[Sentence]:
        """Describe what happened after `move`, such as the deal or the dealer's play."""
        before = move.situation.view if move and not move.situation.is_bet else None
        if self._dealing:
            lines = self._for_the_dealer(move, view)
        else:
            yield from map(Sentence, () if before else self._deal(view))
            lines = (worded(self._matchup, line) for line in self._dealers_play(before, view))
        yield from (Sentence(line, lingers=True) for line in lines)

    def results(self, view: TableView) -> Iterator[Sentence]:
        for player, seat in zip(self._players, view.seats, strict=True):
            if not seat.bet:
                yield self._result(f"{player.name} sat this round out.", 0)
                continue
            for place, hand in enumerate(seat.hands, 1):
                which, won = f"Hand {place}. " * hand.split, (hand.reward or 0) * seat.bet
                amount = f" {player.amount(won, self._noun)}".removesuffix(" 1 bet")
                winner = (player if won > 0 else self._dealer).does("win") + amount
                why = self._reason(player, hand, view.dealer)
                yield self._result(f"{which}{winner if won else 'A draw'}: {why}.", won)
            if won := seat.insurance_reward or 0:
                pays = "pays" if won > 0 else "loses"
                yield self._result(f"The insurance {pays} {player.amount(won, self._noun)}.", won)
            if len(seat.hands) > 1 or seat.insured:
                won = seat.reward or 0
                ends = (
                    f"{'up' if won > 0 else 'down'} {player.amount(won, self._noun)}"
                    if won
                    else "even"
                )
                yield self._result(f"{player.does('end')} the round {ends}.", won)

    def scene(self, now: Situation, of_rival: bool = False) -> Scene:
        seats = [list(self._hands(now, seat)) for seat in range(len(self._players))]
        held, name = now.view.dealer, YOU if self._dealing else "Dealer"
        dealer = ShownHand(name, words.total(held), held.cards, in_play=now.seat == DEALER)
        rules, left, note = self._rules, now.table.cards_left, ""
        all_cards_are_open = rules.dealer_shows == "both" and not rules.dealer_takes_turns
        if left is not None and (all_cards_are_open or rules.penetration):
            pack = "deck" if rules.decks == 1 else "shoe"
            note = f"{words.counted(left, 'card')} left in the {pack}."
        return Scene(dealer, seats, note, of_rival)

    def _hands(self, now: Situation, seat: int) -> Iterator[ShownHand]:
        held, player = now.view.seats[seat], self._players[seat]
        for place, hand in enumerate(held.hands):
            name = f"{player.name}, hand {place + 1}" if hand.split else player.name
            in_play = not now.view.over and (seat, place) == (now.seat, held.playing)
            stake = player.amount(held.bet * (1 + hand.doubled), self._noun)
            if (won := hand.reward) is not None and held.bet:
                amount = player.amount(won * held.bet, self._noun)
                stake = f"{'won' if won > 0 else 'lost'} {amount}" if won else "drew"
            yield ShownHand(name, words.total(hand), hand.cards, in_play, stake)

    def _deal(self, view: TableView) -> Iterator[str]:
        for player, seat in zip(self._players, view.seats, strict=True):
            hand = seat.hands[0]
            yield f"{player.does('are')} dealt {words.cards(hand.cards)}: {words.total(hand)}."
        if self._shown:
            total = f": {words.total(view.dealer)}" if view.dealer.total and not view.over else ""
            yield f"The dealer shows {words.cards(view.dealer.cards[: self._shown])}{total}."
        else:
            yield "The dealer's two cards lie face down."

    def _visible_move(self, who: Participant, move: Move, view: TableView) -> str:
        """Describe a move whose cards the viewer can see."""
        situation, action = move
        verb, _, rest = situation.name_of(action).partition(" ")
        if situation.is_bet:
            bets = f"{who.does(verb)} {'$' if who.stake else ''}{rest}."
            return f"{who.does('sit')} this round out." if rest == "0" else bets
        if situation.question == INSURE:
            if len(situation.offered) == 1:
                return f"{who.name} cannot afford insurance."
            return f"{who.does('take' if action else 'decline')} insurance."
        place = situation.view.seats[situation.seat].playing
        was, hand = (
            table.dealer if situation.seat == DEALER else table.seats[situation.seat].hands[place]
            for table in (situation.view, view)
        )
        text = who.does(verb)
        if situation.question == ACE_VALUE:
            text += f" the ace as {rest}, making {words.total(hand)}"
        elif action == STICK:
            text += f" on {words.total(hand)}"
        elif action in (TWIST, DOUBLE) and len(hand.cards) > len(was.cards):
            text += f": {words.cards(hand.cards[-1:])}, making {words.total(hand)}"
        if hand.out_of_twists:
            text += f". {who.name} {worded(self._matchup, _out_of_twists(who, hand))}"
        return f"Hand {place + 1}. {text}." if was.split else f"{text}."

    def _dealers_play(self, before: TableView | None, view: TableView) -> Iterator[str]:
        """Describe the dealer's announced moves, and its cards once the round is over."""
        hand, held = view.dealer, len(before.dealer.cards) if before else 2
        stuck_now = hand.stuck and not (before and before.dealer.stuck)
        sticks = _out_of_twists(self._dealer, hand) if hand.out_of_twists else "sticks"
        hidden = (
            words.cards(hand.cards[self._shown : held]) if view.over and self._shown < held else ""
        )
        if not view.over:
            yield from ["The dealer twists."] * (len(hand.cards) - held)
            yield from [f"The dealer {sticks}."] * stuck_now
        elif view.peeked:
            cards = hidden or words.cards(hand.cards)
            yield f"The dealer peeks, and turns over {cards}: a natural."
        else:
            yield from [f"The dealer turns over {hidden}."] * bool(hidden)
            yield from (f"The dealer twists: {words.cards([card])}." for card in hand.cards[held:])
            ends = "is bust with" if hand.bust else f"{sticks} on" if stuck_now else "has"
            yield f"The dealer {ends} {hand.total}."

    def _for_the_dealer(self, move: Move | None, view: TableView) -> Iterator[str]:
        own, theirs, player = view.dealer, view.seats[0].hands[0], self._players[0]
        if move is None:
            seen = words.cards(own.cards[: self._shown]) if self._shown else "neither of yours"
            yield f"You deal yourself {words.cards(own.cards)}: {words.total(own)}."
            yield f"{player.does('get')} two cards face down, and sees {seen}."
        heard_already = move and (
            move.situation.seat == DEALER or (move.situation.question, move.action) == (PLAY, STICK)
        )
        if view.over:
            yield f"{player.name} turns over {words.cards(theirs.cards)}: {words.total(theirs)}."
        elif theirs.stuck and not heard_already:
            yield f"{player.does('are')} stuck."

    def _reason(self, player: Participant, hand: HandView, dealers: HandView) -> str:
        if hand.outcome not in _REASONS:
            return f"{player.called} {player.verb('have')} a {hand.outcome}"
        return _REASONS[hand.outcome].format(
            player=player,
            total=hand.total,
            dealer=self._dealer,
            dealer_total=dealers.total,
            his="your" if self._dealing else "his",
            tie=f", and ties go to the {self._rules.ties}" if hand.reward else "",
        )

    def _result(self, text: str, won: float) -> Sentence:
        gain = -won if self._dealing else won
        return Sentence(text, "win" if gain > 0 else "loss" if gain else "draw")


def _second_cards(who: Participant, move: Move, view: TableView) -> Iterator[str]:
    """Describe the second card that each split hand was dealt as a result of this move."""
    situation, action = move
    if situation.question == PLAY and situation.seat != DEALER:
        first = situation.view.seats[situation.seat].playing + (action != SPLIT)
        for place, hand in enumerate(view.seats[situation.seat].hands[first:], first + 1):
            if hand.split and len(hand.cards) > 1:
                card = words.cards(hand.cards[1:])
                yield f"{who.does('get')} {card} on hand {place}, making {words.total(hand)}."


def _out_of_twists(who: Participant, hand: HandView) -> str:
    times = words.times(len(hand.cards) - 2)
    return f"{who.verb('have')} twisted {times} and {who.verb('are')} stuck"
