"""`python -m train.memory`: shows the count that a policy keeps."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import tyro
from numpy.typing import ArrayLike

from blackjack_env import InputError
from blackjack_env.errors import whole_number
from blackjack_env.layout import ACE, HI_LO_TAG
from blackjack_env.output.saving import PICTURES, file_format, save_figure
from blackjack_env.output.text_tables import grid, heading, paragraph, show
from blackjack_env.runs.run import MAX_SEED
from blackjack_env.solver import betting_correlation, effects_of_removal, perfect_return
from evaluate.cli import flag, read_flags, short_errors
from evaluate.memory import LevelFlags
from train.memory.probe import played_bets, rank_effects

HI_LO_TAGS = HI_LO_TAG[ACE:]


@dataclass(frozen=True, kw_only=True)
class PictureFlags(LevelFlags):
    """Draw how each rank moves a policy's bet, and its bets through one shoe."""

    policy: Annotated[tyro.conf.Positional[str], flag("POLICY")] = "latest"
    """A run folder, file.py:name, or any other name that python -m evaluate takes."""
    out: Annotated[Path, flag("FILE")] = Path("memory.png")
    """The picture to write."""


@short_errors()
def main(arguments: Sequence[str] | None = None) -> None:
    flags = read_flags(PictureFlags, "python -m train.memory", arguments)
    from train.memory.picture import RANK_NAMES, memory_figure  # late, for matplotlib

    file_format(flags.out, PICTURES)
    level, policies = flags.load(flags.policy)
    bets = played_bets(
        level, policies[flags.policy], whole_number("--seed", flags.seed, 0, MAX_SEED)
    )
    if not np.ptp(bets.sizes):
        raise InputError(f"{flags.policy} always bets {bets.sizes[0]}, so it has no count to show.")
    (learned, explained), exact = rank_effects(bets), effects_of_removal(level.rules)

    rows = zip(RANK_NAMES, learned, exact, HI_LO_TAGS, strict=True)
    lines = [[rank, f"{bet:+.3f}", f"{edge:+.3%}", f"{tag:+}"] for rank, bet, edge, tag in rows]
    its, hi_lo = (f"{betting_correlation(level.rules, tags):.3f}" for tags in (learned, HI_LO_TAGS))
    columns = ["card seen", "its mean bet", "the exact edge", "Hi-Lo"]
    title = f"The count of {flags.policy} on {level}"
    table = grid(columns, [*lines, ["betting correlation", its, "", hi_lo]])
    fit = f"That count explains {explained:.0%} of the variance of its bets."
    show([heading(title), table, paragraph(fit)])

    counts: dict[str, ArrayLike] = {
        f"its own (betting correlation {its})": learned,
        "exact effects of removal": exact,
        f"Hi-Lo ({hi_lo})": HI_LO_TAGS,
    }
    shoe = bets.shoes == bets.shoes[bets.sizes == bets.sizes.max()].min()
    edges = perfect_return(level.rules, bets.unseen[shoe])
    save_figure(memory_figure(f"{title}\n{fit}", counts, edges, bets.sizes[shoe]), flags.out)
    print(f"\nSaved {flags.out}")


if __name__ == "__main__":
    main()
