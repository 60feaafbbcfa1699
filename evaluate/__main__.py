"""`python -m evaluate`, also installed as `blackjack-evaluate`: the leaderboard."""

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from typing import Annotated

import tyro

from blackjack_env import InputError
from blackjack_env.output.text_tables import show
from evaluate import chart, memory, pairs, round_robin, serve
from evaluate.cli import Switch, flag, read_flags, short_errors
from evaluate.leaderboard.board import Rows
from evaluate.leaderboard.options import Options
from evaluate.leaderboard.ranking import rank

_COMMANDS = {
    "chart": chart,
    "round-robin": round_robin,
    "memory": memory,
    "pairs": pairs,
    "serve": serve,
}


@dataclass(frozen=True, kw_only=True)
class LeaderboardFlags(Options):
    """Rank policies by their exact return, and simulate them all on the same deals.

    For strategy charts and learning curves, see blackjack-evaluate chart --help.
    For every player against every dealer, see blackjack-evaluate round-robin --help.
    For a row of the memory benchmark, see blackjack-evaluate memory --help.
    For language models, see also blackjack-evaluate pairs --help and serve --help.
    """

    policies: Annotated[tyro.conf.Positional[tuple[str, ...]], flag("POLICY...")] = ()
    """Run folders, latest, optimal, basic, hi-lo, perfect, equilibrium, stick-on-N, always-stick, \
mimic-dealer, random, human, chart.csv, file.py:name, package.module:name, hf:MODEL or \
openai:MODEL. A folder stands for its runs and submissions. With none: the runs in runs/, \
beside the baselines."""
    json: Switch = False
    """Print a list with an object for each row, for scripts."""
    csv: Switch = False
    """Print the rows for a spreadsheet."""
    markdown: Switch = False
    """Print the rows as a Markdown table."""
    rows: Annotated[Rows, flag("policies|groups")] = "policies"
    """With one of those three: a row for each policy, or for each group of seeds."""

    def check(self) -> None:
        super().check()
        if (formats := self.json + self.csv + self.markdown) > 1:
            raise InputError("Choose one of --json, --csv and --markdown.")
        if self.rows != "policies" and not formats:
            raise InputError("--rows goes with --json, --csv or --markdown.")


@short_errors()
def main(arguments: Sequence[str] | None = None) -> None:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if arguments and (command := _COMMANDS.get(arguments[0].replace("_", "-"))):
        command.main(arguments[1:])
        return
    flags = read_flags(LeaderboardFlags, "python -m evaluate", arguments)
    with redirect_stdout(sys.stderr):  # a user's policy may print
        board = rank([(name, name) for name in flags.policies], flags)
    if flags.json:
        print(board.to_json(flags.rows))
    elif flags.csv or flags.markdown:
        print((board.to_csv if flags.csv else board.to_markdown)(flags.rows), end="")
    else:
        show(board.text())


if __name__ == "__main__":
    main()
