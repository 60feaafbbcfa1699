"""`python -m evaluate.pairs`: does a model read the rules, or recite a chart?

A pair is one hand under two rule sets. They differ in one rule, which changes the best move.
"""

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
from blackjack_env.arrays import Floats, Observations
from blackjack_env.engine.table.masks import masks_of
from blackjack_env.llm import caveat_on_replies
from blackjack_env.matchup import Matchup, as_matchup
from blackjack_env.output.text_tables import grid, heading, paragraph, show
from blackjack_env.policies import tabulate
from blackjack_env.policies.protocols import errors_named
from evaluate.cli import Switch, flag, read_flags, short_errors

VERSION = 1  # a change to any prompt or answer makes a new version
_UNREADABLE = -1


class Side(NamedTuple):
    """One half of some paired questions: the hands under one rule set, and their best actions."""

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
    """How a policy did on pairs of questions, each of which asks one hand under two rule sets."""

    change: str
    pairs: int
    both_right: int
    one_right: int
    same_move: int
    """The number of pairs that got the same move under both rule sets."""
    unreadable: int
    """The number of replies that named no move. A pair has two replies."""
    move_share: float
    """The mean probability that a reply names a move."""
    why_not_exact: str | None
    """Why another run might get other replies, if it might."""


def paired_questions() -> dict[str, list[Side]]:
    """Return the questions to ask: for each rule change, the same hands under both rule sets."""
    changes = json.loads(Path(__file__).with_name(f"pairs-{VERSION}.json").read_bytes())
    return {
        "{preset}, {rule} {values[0]} or {values[1]}".format(**change): [
            Side(
                as_matchup(Rules.preset(change["preset"], **{change["rule"]: value})),
                np.array([pair["observation"] for pair in change["pairs"]]),
                np.array([pair["best"][side] for pair in change["pairs"]]),
            )
            for side, value in enumerate(change["values"])
        ]
        for change in changes
    }


def score_pairs(name: str) -> list[PairScore]:
    """Score the named policy on hands whose best move changes with one rule.

    Return a score for each rule change, and then the total. The policy's likeliest move is taken as
    its answer.
    """
    changes = paired_questions()
    sides = [side for both in changes.values() for side in both]
    with errors_named(name):
        tables, why_not_exact = _probabilities(name, sides)
    outcomes = [
        [_likeliest(table), side.best, table.sum(axis=1)]
        for table, side in zip(tables, sides, strict=True)
    ]
    by_change = [np.stack(both, axis=1) for both in zip(outcomes[::2], outcomes[1::2], strict=True)]
    named = zip([*changes, "all"], [*by_change, np.concatenate(by_change, axis=2)], strict=True)
    return [_score(change, outcome, why_not_exact) for change, outcome in named]


def _probabilities(name: str, sides: list[Side]) -> tuple[list[Floats], str | None]:
    """Return the named policy's move probabilities for the hands of each `Side`.

    The second result says why another run might get other answers, or is None if it would not.
    """
    if not names_model(name):
        return [
            tabulate(load_policy(name, it.matchup), it.observations, it.masks).probabilities
            for it in sides
        ], None
    model, questions = open_model(name), [it for side in sides for it in side.questions]
    model.announce(questions)
    model.probabilities(questions)  # all at once, under one progress bar
    return [np.array(model.probabilities(side.questions)) for side in sides], model.why_not_exact


def _likeliest(probabilities: Floats) -> NDArray[np.int64]:
    return np.where(probabilities.any(axis=1), probabilities.argmax(axis=1), _UNREADABLE)


def _score(change: str, outcome: Floats, why_not_exact: str | None) -> PairScore:
    played, best, move_shares = outcome  # each has a row for each side, and a column for each pair
    right, unreadable = (played == best).sum(axis=0), played == _UNREADABLE
    same = (played[0] == played[1]) & ~unreadable[0]
    both_right, one_right, same_move, unreadables = (
        int(it.sum()) for it in (right == 2, right == 1, same, unreadable)
    )
    counts = len(right), both_right, one_right, same_move, unreadables
    return PairScore(change, *counts, float(move_shares.mean()), why_not_exact)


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
        "A policy that ignores the rules makes the same move twice, and gets no pair right. "
        f"{total.unreadable} of {2 * total.pairs} replies named no move."
    )
    if caveat := caveat_on_replies(total.why_not_exact, total.move_share):
        summary += f" Warning: {caveat}."
    lines = [
        [it.change, *map(str, (it.pairs, it.both_right, it.one_right, it.same_move))]
        for it in scores
    ]
    table = grid(["rules", "pairs", "right", "one right", "same move"], lines)
    show([heading(f"{flags.policy} on the pairs, version {VERSION}"), paragraph(summary), table])


if __name__ == "__main__":
    main()
