"""Ranks policies: exactly where that is possible, and by simulation on the same deals."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import islice
from typing import Any

from rich.console import RenderableType

from blackjack_env import InputError
from blackjack_env.rules import RulesLike
from evaluate.cluster import connect, worker_count
from evaluate.console.flags import RuleFlags
from evaluate.console.tables import as_text
from evaluate.leaderboard.entries import Admission, Contest, candidates_from
from evaluate.leaderboard.options import Options
from evaluate.leaderboard.results import Standing, Table, has_worst_dealer
from evaluate.leaderboard.simulations import Match, play_all
from evaluate.leaderboard.text import table_text
from evaluate.sources import Source, source_name


@dataclass(frozen=True, repr=False)
class Leaderboard:
    """Print it, loop over its standings, or look one up by the policy's name."""

    _tables: list[Table]
    _bankroll: int

    def __iter__(self) -> Iterator[Standing]:
        """Game by game, the best first."""
        return (standing for table in self._tables for standing in table.standings)

    def __getitem__(self, policy: str) -> Standing:
        return {standing.policy: standing for standing in reversed(list(self))}[policy]

    def __repr__(self) -> str:
        return as_text(self.text())

    def text(self) -> Iterator[RenderableType]:
        return (part for table in self._tables for part in table_text(table, self._bankroll))

    def to_json(self) -> str:
        return json.dumps([standing.as_json() for standing in self], indent=2, allow_nan=False)


def leaderboard(
    policies: Iterable[Source] | Mapping[str, Source] = (),
    rules: RulesLike | None = None,
    **options: Any,
) -> Leaderboard:
    """Rank names, run folders, policies and Stable-Baselines3 models; a mapping gives them names.

    With none, rank the runs in `runs/` beside the scripted baselines. The options are the flags of
    `python -m evaluate`, such as `rounds=`, `seed=` and `dealer=`.
    """
    if isinstance(policies, Mapping):
        named = list(policies.items())
    else:
        several = isinstance(policies, Iterable) and not isinstance(policies, str)
        named = [(source_name(source), source) for source in (policies if several else [policies])]
    rule_choice = RuleFlags(rules=rules or "")  # type: ignore[call-arg]
    return rank(named, Options(rules=rule_choice, **options))


def rank(named: list[tuple[str, Source]], options: Options) -> Leaderboard:
    options.check()
    local = nullcontext(worker_count(options.workers))
    with local if options.scheduler is None else connect(options.scheduler) as workers:
        contests = Admission(options).admit(candidates_from(named))
        if options.worst_dealer and not any(has_worst_dealer(each.matchup) for each in contests):
            raise InputError(
                "--worst-dealer is for players where the dealer takes turns and the deck is "
                "endless, as in twist and twist-classic."
            )
        matches = [match for contest in contests for match in _matches(contest, options)]
        played = iter(play_all(matches, workers))
    tables = [Table.of(each, list(islice(played, len(each.entries))), options) for each in contests]
    return Leaderboard(tables, options.bankroll)


def _matches(contest: Contest, options: Options) -> Iterator[Match]:
    rounds = options.rounds_for(contest.matchup)
    for entry in contest.entries:
        yield Match(entry.candidate.name, contest.matchup, entry.policy, rounds, options.seed)
