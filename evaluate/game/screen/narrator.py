"""Prints a round as far as it has been played: the sentences, the cards and the coach."""

from collections.abc import Iterator, Sequence

from blackjack_env import Rules
from blackjack_env.envs.view import Card, TableView
from blackjack_env.layout import DEALER
from blackjack_env.text import words
from evaluate.game.play.participants import THE_DEALER, YOU, Participant, Person
from evaluate.game.play.round import PlayedMove, Round, RoundStep, Situation
from evaluate.game.screen import dealer_sentences, drawing, move_sentences, result_sentences
from evaluate.game.screen.coach import Coach, count_sentence
from evaluate.game.screen.terminal import Terminal


class Narrator:
    """With a `coach`, he remarks on the moves of people and of whoever has the first seat."""

    def __init__(
        self,
        terminal: Terminal,
        rules: Rules,
        round_: Round,
        players: Sequence[Participant],
        coach: Coach | None = None,
    ) -> None:
        self._terminal, self._rules, self._coach = terminal, rules, coach
        self._steps, self._players = round_.steps, players
        self._for_the_dealer = round_.viewer == DEALER
        self._told = 0

    def set_the_scene(self, situation: Situation) -> None:
        """Bring a person up to date, ahead of a question."""
        step = self._catch_up()
        if step.view:
            self._draw(step, step.view, [0 if self._for_the_dealer else situation.seat])
        self._give_count(situation)

    def finish(self) -> None:
        self._give_results(self._catch_up())

    def recap(self) -> None:
        """A whole round in brief, for a deal that has been told once already."""
        for step in self._steps:
            for line in move_sentences.players_lines(step, self._players, self._rules):
                self._terminal.linger()
                self._terminal.say(line)
        self._give_results(self._steps[-1])

    def _give_results(self, step: RoundStep) -> None:
        if not (view := step.view):
            return
        self._draw(step, view, range(len(self._players)))
        dealer = Participant(YOU if self._for_the_dealer else THE_DEALER)
        for player, seat in zip(self._players, view.seats, strict=True):
            said = result_sentences.statements(player, seat, dealer, view.dealer, self._rules)
            for sentence, reward in said:
                gain = -reward if self._for_the_dealer else reward
                colour = "green" if gain > 0 else "magenta" if gain else ""
                self._terminal.say(sentence, f"bold {colour}")

    def _catch_up(self) -> RoundStep:
        for step in self._steps[self._told :]:
            (self._tell_the_dealer if self._for_the_dealer else self._tell)(step)
        self._told = len(self._steps)
        return self._steps[-1]

    def _tell(self, step: RoundStep) -> None:
        move = step.move if step.move and step.move.situation.seat != DEALER else None
        by_a_person = move is not None and isinstance(self._players[move.situation.seat], Person)
        coached = move is not None and (by_a_person or move.situation.seat == 0)
        if move and not by_a_person:
            self._terminal.linger()
            if coached:
                self._give_count(move.situation)
        for line in move_sentences.players_lines(step, self._players, self._rules):
            self._terminal.say(line)
        if move and coached:
            self._remark(move, by_a_person)
        for line in move_sentences.deal_lines(step, self._players, self._rules):
            self._terminal.say(line)
        for line in move_sentences.dealers_lines(step, self._rules):
            self._terminal.linger()
            self._terminal.say(line)

    def _tell_the_dealer(self, step: RoundStep) -> None:
        own_move = step.move if step.move and step.move.situation.seat == DEALER else None
        for line in dealer_sentences.lines(step, self._players[0], self._rules):
            if not own_move:
                self._terminal.linger()
            self._terminal.say(line)
            if own_move:
                self._remark(own_move, by_a_person=True)
                own_move = None

    def _remark(self, move: PlayedMove, by_a_person: bool) -> None:
        if self._coach and (remark := self._coach.remark(move, by_a_person)):
            self._terminal.say(remark, "cyan")

    def _give_count(self, situation: Situation) -> None:
        if self._coach and situation.unseen:
            self._terminal.say(count_sentence(self._rules, situation.unseen), "cyan")

    def _draw(self, step: RoundStep, view: TableView, seats: Sequence[int]) -> None:
        hands = [hand for seat in seats for hand in self._captioned_hands(step, view, seat)]
        name, place = (YOU, 0) if self._for_the_dealer else ("Dealer", len(hands))
        hands.insert(place, (_caption(name, words.total(view.dealer)), view.dealer.cards))
        self._terminal.show(drawing.hands(hands, self._terminal.ascii_only))
        rules = self._rules
        all_cards_are_open = rules.dealer_shows == "both" and not rules.dealer_takes_turns
        if step.cards_left is not None and (all_cards_are_open or rules.penetration):
            pack = "deck" if rules.decks == 1 else "shoe"
            self._terminal.say(
                f"{words.counted(step.cards_left, 'card')} left in the {pack}.", "dim"
            )

    def _captioned_hands(
        self, step: RoundStep, view: TableView, seat: int
    ) -> Iterator[tuple[str, Sequence[Card | None]]]:
        held = view.seats[seat]
        for place, hand in enumerate(held.hands):
            name = self._players[seat].name
            if len(held.hands) > 1:
                in_play = "> " if place == held.playing and not view.over else ""
                name = f"{in_play}{name}, hand {place + 1}"
            yield _caption(name, move_sentences.total_of(step, view, seat, place)), hand.cards


def _caption(name: str, total: str) -> str:
    return f"{name}: {total}" if total else name
