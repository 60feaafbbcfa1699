"""One attempt to reach a goal: round after round, until the chips get there or run out."""

from dataclasses import dataclass

from blackjack_env.engine.table.table import Table
from blackjack_env.text import words
from evaluate.game.flags import MAX_ROUNDS
from evaluate.game.game import Game, Results
from evaluate.game.seats import Participant
from evaluate.game.view_protocol import Flow, Replay, Settled

_MOST_ROUNDS_ALONE = 1000  # an agent plays on alone for at most this many, to avoid a long wait


@dataclass(eq=False, kw_only=True)
class GoalGame(Game):
    """A game that goes on until the player's chips reach a goal or run out.

    In a match, the person and the agent get the same deals, but each has their own chips.
    """

    def _open_round(self) -> None:
        self._say(self.tallies[self.seated[0]].progress(), "aside")
        super()._open_round()

    def _rival_plays(self, same_deal: Table, same_dealer: Participant | None) -> Flow[Results]:
        assert self.rival
        if (tally := self.tallies[self.rival]).is_over:
            return {}
        same_deal.set_chips(tally.chips)
        return (yield from super()._rival_plays(same_deal, same_dealer))

    def _goes_on(self) -> Flow[bool]:
        if not self.tallies[self.seated[0]].is_over:
            return (yield from super()._goes_on())
        yield from self._rival_plays_on()
        return False

    def _say_how_to_replay(self) -> None:
        """Say how to replay, with no limit on the rounds, which could cut an attempt short."""
        self._events.append(Replay(self.seed, self.rounds))

    def _rival_plays_on(self) -> Flow[None]:
        """Let the agent in a match play on after the person has finished. Report its result."""
        told, alone = len(self._events), 0
        most = min(_MOST_ROUNDS_ALONE, (self.rounds or MAX_ROUNDS) - self._finished)
        while self.rival and not self.tallies[self.rival].is_over and alone < most:
            self._score((yield from self._rival_plays(self.table.copy(), None)), None)
            alone += 1
        if self.rival and alone:
            *untold, scoreboard = self._events[told:]
            self._events[told:] = [event for event in untold if isinstance(event, Settled)]
            self._say(f"{self.rival.does('play')} {words.counted(alone, 'more round')} alone.")
            self._events.append(scoreboard)
