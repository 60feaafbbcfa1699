"""Practice modes: one deals the hands that a person needs to learn, and one tests card counting."""

from collections import deque
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from blackjack_env import InputError, Rules
from blackjack_env.arrays import Floats
from blackjack_env.charts.cells import met_without_a_split
from blackjack_env.layout import MAX_TRUE_COUNT
from blackjack_env.text import words
from evaluate.game import scores
from evaluate.game.game import Game, Results
from evaluate.game.record import Observation, recorded_actions
from evaluate.game.view_protocol import Advice, Flow, Question, Sheet

_ROUNDS_BEFORE_A_REPEAT = 3
_ROUNDS_BETWEEN_QUESTIONS = 2, 5
_CLOSE = 0.1  # two moves are a close call if their values differ by this or less
_COUNTS = {"running": scores.RUNNING_COUNT, "true": scores.TRUE_COUNT}
_HOW_TO_COUNT = {
    "running": "From the shuffle on, add 1 for each card from 2 to 6, and take 1 off for each ten, "
    "picture or ace.",
    "true": "Divide the running count by the decks unseen, and round down: -1.2 gives -2. "
    f"It stops at -{MAX_TRUE_COUNT} and +{MAX_TRUE_COUNT}.",
}


class _Hand(NamedTuple):
    weight: float
    """How likely the hand is to be dealt as a new one."""
    costs: Floats
    """For each action, what always taking it in this hand would give away in an average round."""


@dataclass(eq=False, kw_only=True)
class HandDrill(Game):
    """A practice game that alternates between the person's costliest mistake and a new hand."""

    played: Rules
    """The rules under which the person's past mistakes are looked up in the score file."""
    wanted: Observation | None = None
    """The hand to deal next, in place of the drill's own choice."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._generator = np.random.default_rng(self.seed)
        self._last_actions: dict[Observation, int] = {}
        self._recent: deque[Observation] = deque(maxlen=_ROUNDS_BEFORE_A_REPEAT)

    @cached_property
    def _hands(self) -> dict[Observation, _Hand]:
        best = self.judge.solution
        values, visits = best.action_values(best.observations), best.assess(best.policy).visits
        costs, visits = (values.max(axis=1, keepdims=True) - values).round(12), visits + 1e-12
        twists = self.matchup.layout.column(best.observations, "twist_count")
        # Favour common hands, hands of few cards, and close calls.
        weights = visits**0.5 / 4.0**twists / (np.sort(costs)[:, 1] + _CLOSE)
        return {
            tuple(best.observations[row].tolist()): _Hand(weights[row], visits[row] * costs[row])
            for row in np.flatnonzero(
                met_without_a_split(best, self.rules) & (best.masks.sum(axis=1) > 1)
            )
        }

    def _greet(self) -> None:
        self._load_records()
        try:
            recorded = recorded_actions(self.played, self.people[0].record.file.path)
            self._last_actions = {hand: actions[-1] for hand, actions in recorded.items()}
        except InputError as error:
            self._say(str(error), "warning")
        self._say("Drilled hands go on your chart, and not on the leaderboard.", "aside")

    def _open_round(self) -> None:
        hand, self.wanted = self.wanted or self._choose_hand(), None
        self._recent.append(hand)
        self.table.open_round(hand)

    def _choose_hand(self) -> Observation:
        mistakes = {
            hand: cost for hand, cost in self._mistakes().items() if hand not in self._recent
        }
        unmet = [hand for hand in self._hands if hand not in self._last_actions]
        if mistakes and not (unmet and self._finished % 2):
            self._say("A hand that you last got wrong.", "coach")
            return max(mistakes, key=mistakes.__getitem__)
        self._say("A hand that you have not met." if unmet else "A hand to go over again.", "coach")
        hands = unmet or list(self._hands)
        weights = np.array([self._hands[hand].weight for hand in hands])
        return hands[self._generator.choice(len(hands), p=weights / weights.sum())]

    def _mistakes(self) -> dict[Observation, float]:
        """Return each hand that was last played wrongly, with what that costs in a round."""
        return {
            hand: cost
            for hand, action in self._last_actions.items()
            if hand in self._hands and (cost := self._hands[hand].costs[action])
        }

    def _score(self, outcomes: Results, unseen: tuple[int, ...] | None) -> None:
        [(tally, result)] = zip(self.tallies.values(), outcomes.values(), strict=True)
        tally.add(result)
        self._last_actions |= {seen.state.observation: action for seen, action in result.decisions}
        progress = {
            "Decisions, this sitting": tally.decisions,
            "Right": tally.decisions - tally.mistakes.total(),
            "Hands met, all time": len(self._last_actions.keys() & self._hands.keys()),
            "Still wrong": len(self._mistakes()),
        }
        self._events.append(Sheet([{name: f"{n:,}" for name, n in progress.items()}], 0))

    def _say_how_to_replay(self) -> None:
        """Offer no replay, as a drill's deals depend on past mistakes as well as on the seed."""


@dataclass(eq=False, kw_only=True)
class CountDrill(Game):
    """A counting exercise: an agent plays, and now and then the person is asked the Hi-Lo count."""

    file: scores.ScoreFile

    def __post_init__(self) -> None:
        super().__post_init__()
        self._generator = np.random.default_rng(self.seed)
        self._next_question = _ROUNDS_BETWEEN_QUESTIONS[0]
        self._records = {
            count: scores.ScoreRecord(self.file, self.rules, "", player)
            for count, player in _COUNTS.items()
        }

    def _greet(self) -> None:
        self._say(f"Keep the Hi-Lo count. {_HOW_TO_COUNT['running']}", "coach")
        self._load_records()
        self._show_accuracy()

    def _own_records(self) -> list[scores.ScoreRecord]:
        return list(self._records.values())

    def _score(self, outcomes: Results, unseen: tuple[int, ...] | None) -> None:
        """Keep no score of the rounds, as only the count matters here."""

    def _goes_on(self) -> Flow[bool]:
        table = self.table
        if self._finished >= self._next_question and table.count and not table.shuffle_due:
            self._next_question = self._finished + int(
                self._generator.integers(*_ROUNDS_BETWEEN_QUESTIONS, endpoint=True)
            )
            cards = sum(table.unseen or ())
            unseen = f"{words.counted(cards, 'card')} unseen, or {cards / 52:.2f} decks. "
            yield from self._ask_for("running", table.count.running, "")
            yield from self._ask_for("true", table.count.true, unseen)
            self._show_accuracy()
        return (yield from super()._goes_on())

    def _ask_for(self, count: str, right: int, preamble: str) -> Flow[None]:
        hint = Advice(_HOW_TO_COUNT[count])
        prompt = f"{preamble}The {count} count?"
        answer = yield Question(prompt, _read_count, lambda: hint, takes_a_number=True)
        is_right = answer == right
        self._records[count].change(
            lambda old: old.replace(wins=old.wins + is_right, losses=old.losses + (not is_right))
        )
        verdict = "Right" if is_right else f"Not {answer:+}"
        self._say(f"{verdict}: the {count} count is {right:+}.", "right" if is_right else "wrong")

    def _show_accuracy(self) -> None:
        rows = [
            {"Count, all time": count, "Asked": f"{t.hands:,}", "Right": f"{t.wins:,}"}
            | {"Accuracy": f"{t.wins / t.hands:.0%}"}
            for count, record in self._records.items()
            if (t := record.totals).hands
        ]
        self._events += [Sheet(rows)] if rows else []


def _read_count(answer: str) -> int:
    try:
        return int(answer.replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        raise InputError("Give a whole number, such as 3 or -2; ? says how to count.") from None
