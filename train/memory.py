"""`python -m train.memory`: show the count that a policy has learned.

This command trains nothing. Its work is done in evaluate/learned_count.py.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from blackjack_env.errors import whole_number
from blackjack_env.output.saving import PICTURES, file_format, save_figure
from blackjack_env.output.text_tables import show
from blackjack_env.runs.run import MAX_SEED
from evaluate.cli import flag, read_flags, short_errors
from evaluate.learned_count import LearnedCount
from evaluate.memory import LevelFlags


@dataclass(frozen=True, kw_only=True)
class PictureFlags(LevelFlags):
    """Show how each card that a policy sees changes its bet, and draw its bets through one shoe."""

    policy: Annotated[tyro.conf.Positional[str], flag("POLICY")] = "latest"
    """A run folder, file.py:name, or any other name that python -m evaluate takes."""
    out: Annotated[Path, flag("FILE")] = Path("memory.png")
    """The picture to write. The default is memory.png."""


@short_errors()
def main(arguments: Sequence[str] | None = None) -> None:
    flags = read_flags(PictureFlags, "python -m train.memory", arguments)
    file_format(flags.out, PICTURES)
    level, policies = flags.load(flags.policy)
    seed = whole_number("--seed", flags.seed, 0, MAX_SEED)
    count = LearnedCount(flags.policy, level, policies[flags.policy], seed)
    show(count.text())
    save_figure(count.figure(), flags.out)
    print(f"\nSaved {flags.out}")


if __name__ == "__main__":
    main()
