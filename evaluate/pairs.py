"""`python -m evaluate.pairs`: does a model read the rules, or recite a chart?"""

import json
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import tyro
from numpy.typing import NDArray

from agents.llm.model import Query
from agents.llm.policy import names_model, open_model
from agents.loading import load_policy
from blackjack_env import Rules
from blackjack_env.arrays import Observations
from blackjack_env.engine.table.masks import masks_of
from blackjack_env.matchup import Matchup
from blackjack_env.output.text_tables import grid, heading, paragraph, show
from blackjack_env.policies import tabulate
from blackjack_env.policies.protocols import errors_named
from evaluate.cli import Switch, flag, read_flags, short_errors

VERSION = 1  # a change to any prompt or answer makes a new version
_UNREADABLE = -1


class Side(NamedTuple):
    """Some hands under one rule set, and the best action for each."""

    matchup: Matchup
    observations: Observations
    best: NDArray[np.int64]

    @property
    def masks(self) -> NDArray[np.bool_]:
        return masks_of(self.matchup.rules, self.observations)

    @property
    def questions(self) -> list[Query]:
        return Query.each(self.matchup.text, self.observations, self.masks)


@dataclass(frozen=True)
class PairScore:
    """Counts, for the pairs about one rule or for them all."""

    change: str
    pairs: int
    both_right: int
    one_right: int
    same_move: int
    """Pairs that got one move under both rule sets."""
    unreadable: int
    """Replies, of which a pair has two."""


def paired_questions() -> dict[str, list[Side]]:
    """For each change of one rule, the same hands before it and after it."""
    changes = json.loads(Path(__file__).with_name(f"pairs-{VERSION}.json").read_bytes())
    return {
        "{preset}, {rule} {values[0]} or {values[1]}".format(**change): [
            Side(
                Matchup(Rules.preset(change["preset"], **{change["rule"]: value})),
                np.array([pair["observation"] for pair in change["pairs"]]),
                np.array([pair["best"][side] for pair in change["pairs"]]),
            )
            for side, value in enumerate(change["values"])
        ]
        for change in changes
    }


def score_pairs(name: str) -> list[PairScore]:
    """A score for each rule, and last the total. A policy is judged by its likeliest move."""
    changes = paired_questions()
    sides = [side for both in changes.values() for side in both]
    with errors_named(name):
        moves = iter(map(_likeliest, _probabilities(name, sides)))
    played = {change: np.array([next(moves), next(moves)]) for change in changes}
    best = {change: np.array([side.best for side in both]) for change, both in changes.items()}
    total = _score("all", np.hstack(list(played.values())), np.hstack(list(best.values())))
    return [*(_score(change, played[change], best[change]) for change in changes), total]


def _probabilities(name: str, sides: list[Side]) -> list[NDArray[np.float64]]:
    if not names_model(name):
        return [
            tabulate(load_policy(name, it.matchup), it.observations, it.masks).probabilities
            for it in sides
        ]
    model, questions = open_model(name), [it for side in sides for it in side.questions]
    model.announce(questions)
    model.probabilities(questions)  # all at once, under one progress bar
    return [np.array(model.probabilities(side.questions)) for side in sides]


def _likeliest(probabilities: NDArray[np.float64]) -> NDArray[np.int64]:
    return np.where(probabilities.any(axis=1), probabilities.argmax(axis=1), _UNREADABLE)


def _score(change: str, played: NDArray[np.int64], best: NDArray[np.int64]) -> PairScore:
    right, unreadable = (played == best).sum(axis=0), played == _UNREADABLE
    same = (played[0] == played[1]) & ~unreadable[0]
    counts = (int(it.sum()) for it in (right == 2, right == 1, same, unreadable))
    return PairScore(change, len(right), *counts)


@dataclass(frozen=True)
class PairsFlags:
    """Ask about one hand under two rule sets, where one rule changes the best move."""

    policy: Annotated[tyro.conf.Positional[str], flag("POLICY")]
    """hf:NAME, openai:NAME, or a policy for any rules, such as optimal or basic."""
    json: Switch = False
    """Print the counts as JSON, for scripts."""


@short_errors()
def main(arguments: Sequence[str] | None = None) -> None:
    flags = read_flags(PairsFlags, "python -m evaluate.pairs", arguments)
    with redirect_stdout(sys.stderr):  # a user's policy may print
        scores = score_pairs(flags.policy)
    if flags.json:
        about = {"policy": flags.policy, "version": VERSION}
        print(json.dumps([about | asdict(score) for score in scores], indent=2))
        return
    total = scores[-1]
    summary = (
        f"{total.both_right} of {total.pairs} pairs right ({total.both_right / total.pairs:.0%}). "
        "Whoever ignores the rules makes the same move twice, and gets no pair right. "
        f"{total.unreadable} of {2 * total.pairs} replies named no move."
    )
    lines = [
        [it.change, *map(str, (it.pairs, it.both_right, it.one_right, it.same_move))]
        for it in scores
    ]
    table = grid(["rules", "pairs", "right", "half", "same move"], lines)
    show([heading(f"{flags.policy} on the pairs, version {VERSION}"), paragraph(summary), table])


if __name__ == "__main__":
    main()
