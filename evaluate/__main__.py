"""`python -m evaluate`, also installed as `blackjack-evaluate`: the leaderboard."""

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from typing import Annotated

import tyro

from evaluate import chart
from evaluate.console.flags import Switch, flag, read_flags, short_errors
from evaluate.console.tables import show
from evaluate.leaderboard import rank
from evaluate.leaderboard.options import Options


@dataclass(frozen=True, kw_only=True)
class Flags(Options):
    """Rank policies by their exact return, and simulate them all on the same deals.

    For strategy charts and learning curves, see blackjack-evaluate chart --help.
    """

    policies: Annotated[tyro.conf.Positional[tuple[str, ...]], flag("POLICY...")] = ()
    """Run folders, latest, optimal, basic, hi-lo, stick-on-N, always-stick, mimic-dealer, \
random, human or package.module:name. With none: the runs in runs/, beside the baselines."""
    json: Switch = False
    """Print a list with an object for each policy, for scripts."""


@short_errors()
def main(arguments: Sequence[str] | None = None) -> None:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if arguments[:1] == ["chart"]:
        chart.main(arguments[1:])
        return
    flags = read_flags(Flags, "python -m evaluate", arguments)
    with redirect_stdout(sys.stderr):  # a user's policy may print
        board = rank([(name, name) for name in flags.policies], flags)
    if flags.json:
        print(board.to_json())
    else:
        show(board.text())


if __name__ == "__main__":
    main()
