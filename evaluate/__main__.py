"""`python -m evaluate`, also installed as `blackjack-evaluate`: the leaderboard."""

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated

import tyro

from blackjack_env import InputError
from blackjack_env.output.text_tables import show
from evaluate import chart, memory, pairs, round_robin, serve
from evaluate.cli import Count, OptionalCount, Switch, flag, flag_name, read_flags, short_errors
from evaluate.leaderboard.contests import BANKROLL, Options
from evaluate.leaderboard.ranking import rank
from evaluate.leaderboard.report import Rows
from evaluate.scoring import MatchupFlags

_COMMANDS = {
    "chart": chart,
    "round-robin": round_robin,
    "memory": memory,
    "pairs": pairs,
    "serve": serve,
}


@dataclass(frozen=True, kw_only=True)
class LeaderboardFlags(MatchupFlags):
    """Rank policies by their exact return, and simulate them all on the same deals.

    For strategy charts and learning curves, see blackjack-evaluate chart --help.
    For every player against every dealer, see blackjack-evaluate round-robin --help.
    For a row of the memory benchmark, see blackjack-evaluate memory --help.
    For language models, see also blackjack-evaluate pairs --help and serve --help.
    """

    policies: Annotated[tyro.conf.Positional[tuple[str, ...]], flag("POLICY...")] = ()
    """Run folders, latest, optimal, basic, hi-lo, perfect, equilibrium, stick-on-N, always-stick, \
mimic-dealer, random, human, chart.csv, file.py:name, package.module:name, hf:MODEL or \
openai:MODEL. A folder stands for the runs and submissions in it. By default, the runs in runs/ \
and some built-in policies."""
    rounds: Annotated[OptionalCount, flag()] = None
    """Rounds to simulate for each policy. By default 1e6, or 1e7 where no exact value exists."""
    regret_rounds: Annotated[OptionalCount, flag()] = None
    """On a lasting shoe, rounds to value for each policy's regret. By default 2e4; 0 skips it."""
    seed: Count = 0
    """Picks the deals, which are the same for every policy."""
    worst_dealer: Switch = False
    """In the twist games, also score each player against the dealer that is worst for it."""
    bankroll: Count = BANKROLL
    """The money, in bets of 1, that the risk of ruin is worked out for."""
    scores: Annotated[Path | None, flag("PATH")] = None
    """The score file that the policy `human` is read from, if not the usual one."""
    time_limit: Annotated[float | None, flag("SECONDS")] = None
    """The time that each submission's code may take. By default 60, or 600 where no exact value \
exists. The code runs with your rights, in no sandbox."""
    workers: Annotated[OptionalCount, flag()] = None
    """Threads to use, or submissions to run at once. By default, one for each core. The results \
do not depend on it."""
    scheduler: Annotated[str | None, flag("ADDRESS")] = None
    """Simulate on this Dask cluster, which gives the same results."""
    json: Switch = False
    """Print a list with an object for each row, for scripts."""
    csv: Switch = False
    """Print the rows for a spreadsheet."""
    markdown: Switch = False
    """Print the rows as a Markdown table."""
    rows: Annotated[Rows, flag("policies|groups")] = "policies"
    """With --json, --csv or --markdown: a row for each policy, or for each group of seeds."""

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
    options = Options(flags, **{it.name: getattr(flags, it.name) for it in fields(Options)[1:]})
    options.check(flag_name)
    with redirect_stdout(sys.stderr):  # a user's policy may print
        board = rank([(name, name) for name in flags.policies], options)
        if flags.rows == "groups":  # such rows have no place for the notes
            for note in board.pooling_notes:
                print(note)
    if flags.json:
        print(board.to_json(flags.rows))
    elif flags.csv or flags.markdown:
        print((board.to_csv if flags.csv else board.to_markdown)(flags.rows), end="")
    else:
        show(board.text())


if __name__ == "__main__":
    main()
