"""Tells a round on the screen, as far as it has been played."""

from collections.abc import Iterator, Sequence

from blackjack_env import Rules
from blackjack_env.envs.view import Card, TableView
from blackjack_env.rules.layout import DEALER
from evaluate.game import drawing, narration, outcomes, words
from evaluate.game.coach import Coach
from evaluate.game.players import Person, Player
from evaluate.game.round import Choice, Round, Step
from evaluate.game.screen import Screen


class Narrator:
    """With a `coach`, he remarks on the moves of people and of whoever has the first seat."""

    def __init__(
        self,
        screen: Screen,
        rules: Rules,
        round_: Round,
        players: Sequence[Player],
        coach: Coach | None = None,
    ) -> None:
        self._screen, self._rules, self._coach = screen, rules, coach
        self._steps, self._players = round_.steps, players
        self._told = 0

    def set_the_scene(self, choice: Choice) -> None:
        """Bring a person up to date, ahead of a question."""
        step = self._catch_up()
        if step.view:
            self._draw(step, step.view, [choice.seat])
        self._give_count(choice)

    def finish(self) -> None:
        self._give_results(self._catch_up())

    def recap(self) -> None:
        """A whole round in brief, for a deal that has been told once already."""
        for step in self._steps:
            for line in narration.players_lines(step, self._players, self._rules):
                self._screen.linger()
                self._screen.say(line)
        self._give_results(self._steps[-1])

    def _give_results(self, step: Step) -> None:
        if view := step.view:
            self._draw(step, view, range(len(self._players)))
            for player, seat in zip(self._players, view.seats, strict=True):
                for sentence, reward in outcomes.statements(player, seat, view.dealer, self._rules):
                    colour = "green" if reward > 0 else "magenta" if reward else ""
                    self._screen.say(sentence, f"bold {colour}")

    def _catch_up(self) -> Step:
        for step in self._steps[self._told :]:
            self._tell(step)
        self._told = len(self._steps)
        return self._steps[-1]

    def _tell(self, step: Step) -> None:
        move = step.move if step.move and step.move.choice.seat != DEALER else None
        by_a_person = move is not None and isinstance(self._players[move.choice.seat], Person)
        coached = move is not None and (by_a_person or move.choice.seat == 0)
        if move and not by_a_person:
            self._screen.linger()
            if coached:
                self._give_count(move.choice)
        for line in narration.players_lines(step, self._players, self._rules):
            self._screen.say(line)
        if move and coached and self._coach and (remark := self._coach.remark(move, by_a_person)):
            self._screen.say(remark, "cyan")
        for line in narration.deal_lines(step, self._players, self._rules):
            self._screen.say(line)
        for line in narration.dealers_lines(step, self._rules):
            self._screen.linger()
            self._screen.say(line)

    def _give_count(self, choice: Choice) -> None:
        if self._coach and self._rules.penetration:
            self._screen.say(self._coach.count(choice.count, choice.observation), "cyan")

    def _draw(self, step: Step, view: TableView, seats: Sequence[int]) -> None:
        hands = [hand for seat in seats for hand in self._captioned_hands(step, view, seat)]
        total = words.total(view.dealer)
        hands.append((f"Dealer: {total}" if total else "Dealer", view.dealer.cards))
        self._screen.show(drawing.hands(hands, self._screen.ascii_only))
        rules = self._rules
        all_cards_are_open = rules.dealer_shows == "both" and not rules.dealer_takes_turns
        if step.cards_left is not None and (all_cards_are_open or rules.penetration):
            pack = "deck" if rules.decks == 1 else "shoe"
            self._screen.say(f"{words.counted(step.cards_left, 'card')} left in the {pack}.", "dim")

    def _captioned_hands(
        self, step: Step, view: TableView, seat: int
    ) -> Iterator[tuple[str, Sequence[Card | None]]]:
        held = view.seats[seat]
        for place, hand in enumerate(held.hands):
            name = self._players[seat].name
            if len(held.hands) > 1:
                in_play = "> " if place == held.playing and not view.over else ""
                name = f"{in_play}{name}, hand {place + 1}"
            yield f"{name}: {narration.total_of(step, view, seat, place)}", hand.cards
