"""Plays the tables of a simulation, and gets the policy's answers for those that wait for one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from blackjack_env.arrays import Masks, Observations
from blackjack_env.compiled.hashing import MISSING, ObservationIndex
from blackjack_env.compiled.records import Records
from blackjack_env.engine.queues import play_in_shares
from blackjack_env.engine.setup import CompiledMatchup
from blackjack_env.policies import AdaptedPolicy, Answers, Player
from blackjack_env.policies.playing import KeptAnswers, repeats_needed
from blackjack_env.policies.protocols import NOISE
from blackjack_env.simulation.tallying import NO_ACTION, AnswerTable

_DECISIONS_A_CALL = 4096  # for each table; short enough to hear Ctrl+C
_MOST_ANSWERS_READ = 4096  # that are kept, so that one which comes again is not read again


@dataclass
class Simulator:
    """Tables that each have a quota of rounds. Each way of playing says if the policy varied."""

    game: CompiledMatchup
    tables: Records
    tallies: Records
    kernel: Callable[..., None]
    threads: int
    progress: Callable[[int], Any] | None

    def play_from_kept_answers(self, policy: AdaptedPolicy) -> bool:
        """Asks once about each observation, which is right only if the policy does not vary."""
        player = Player(policy)
        kept = KeptAnswers(player, self.game.layout)
        while len(waiting := self._play_on(_table(kept.index, kept.answers))):
            kept.rows(*self._seen(waiting))
        return player.varies()

    def play_every_decision(self, policy: AdaptedPolicy) -> bool:
        """With memory it is asked about all tables at once, so that each keeps its row.

        A table that has played its rounds then repeats its last observation, marked as a start.
        """
        player, tallies = Player(policy), self.tallies
        nothing = KeptAnswers(player, self.game.layout)
        answers = nothing.answers
        while len(waiting := self._play_on(_table(nothing.index, answers))):
            asked = np.arange(len(tallies)) if policy.has_memory else waiting
            starts = np.ones(len(tallies), bool)
            starts[waiting] = tallies["starts"][waiting]
            answers = player.ask(*self._seen(asked), starts[asked])
            tallies["answer"][waiting] = np.searchsorted(asked, waiting)
            tallies["starts"] = False
        return player.varies()

    def play_in_order(self, policy: AdaptedPolicy, to_the_end: bool = False) -> bool:
        """One table after another, as a loop over one env would. Stops if it proves steady."""
        game, layout = self.game, self.game.layout
        nothing = KeptAnswers(Player(policy), layout)
        said: dict[bytes, Any] = {}
        read: dict[tuple[Any, ...], AnswerTable] = {}
        answers, varies, agreed = _table(nothing.index, nothing.answers), to_the_end, 0
        for at in range(len(self.tables)):
            table, tally = self.tables[at : at + 1], self.tallies[at : at + 1]
            sees, may = tally["sees"][:, : len(layout.fields)], tally["may"][:, : layout.actions]
            waiting, row = tally["waiting"], tally["answer"]
            setting = (self.kernel, 1, table, game.compiled_rules, game.rival, tally)
            while varies or agreed < repeats_needed(policy):
                play_in_shares(*setting, answers, _DECISIONS_A_CALL)
                if not waiting[0]:
                    break
                seen, masks = sees.astype(np.int64), may.astype(bool)
                answer, _ = policy.answer(seen, masks)
                key = (may.tobytes(), layout.column(seen, "question").item(), repr(answer.tolist()))
                if key not in read:
                    if len(read) == _MOST_ANSWERS_READ:
                        read.clear()
                    read[key] = _table(nothing.index, policy.read(answer, seen, masks))
                answers, waiting[0], row[0] = read[key], False, 0
                if layout.tabulable and not varies:
                    agreed += sees.tobytes() in said
                    first = said.setdefault(sees.tobytes(), answers)
                    varies = first is not answers and _differ(first, answers)
            row[0] = MISSING
            self._report()
        return varies

    def _play_on(self, answers: AnswerTable) -> Any:
        """Until some tables wait for an answer. Returns those: none once every quota is met."""
        game, tables, tallies = self.game, self.tables, self.tallies
        while ((tallies["rounds"] < tallies["quota"]) | ~tables["needs_reset"]).any():
            setting = (tables, game.compiled_rules, game.rival, tallies, answers)
            play_in_shares(self.kernel, self.threads, *setting, _DECISIONS_A_CALL)
            self._report()
            if len(waiting := np.flatnonzero(tallies["waiting"])):
                tallies["waiting"] = False
                return waiting
        return []

    def _seen(self, chosen: Any) -> tuple[Observations, Masks]:
        layout, tallies = self.game.layout, self.tallies
        observations = tallies["sees"][chosen, : len(layout.fields)].astype(np.int64)
        return observations, tallies["may"][chosen, : layout.actions].astype(bool)

    def _report(self) -> None:
        if self.progress:
            self.progress(int(self.tallies["rounds"].sum()))


def _table(index: ObservationIndex, answers: Answers) -> AnswerTable:
    sums = answers.probabilities.cumsum(axis=1)
    likeliest = answers.probabilities.argmax(axis=1)
    sure = answers.probabilities[np.arange(len(sums)), likeliest] == sums[:, -1]
    certain = np.where(sure, likeliest, NO_ACTION).astype(np.int8)
    replaced = np.column_stack([answers.illegal, answers.missing])
    return AnswerTable(
        index.slots, certain, sums / sums[:, -1:], replaced[: None if replaced.any() else 0]
    )


def _differ(one: AnswerTable, other: AnswerTable) -> bool:
    return bool(abs(one.thresholds - other.thresholds).max() > NOISE)
