"""`python -m train.memory`: shows the count that a recurrent run has taught itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro
from numpy.typing import ArrayLike

from agents.loading import find_run
from agents.runs.run import MAX_SEED, Run
from blackjack_env import InputError
from blackjack_env.errors import whole_number
from blackjack_env.layout import ACE, HI_LO_TAG
from evaluate.chart.saving import PICTURES, file_format, save_figure
from evaluate.cli import flag, read_flags, short_errors
from evaluate.console.tables import grid, heading, show

HI_LO_TAGS = HI_LO_TAG[ACE:]


@dataclass(frozen=True)
class Flags:
    """Draw how each rank moves a recurrent run's bet, and its bets through one shoe."""

    run: Annotated[tyro.conf.Positional[str], flag("RUN")] = "latest"
    """A run of train.recurrent."""
    out: Annotated[Path, flag("FILE")] = Path("memory.png")
    """The picture to write."""
    seed: int = 0
    """Of the shoes that it is shown."""


@short_errors()
def main(arguments: Sequence[str] | None = None) -> None:
    flags = read_flags(Flags, "python -m train.memory", arguments)
    file_format(flags.out, PICTURES)
    run = find_run(flags.run)
    if not run or run.config.algorithm != "recurrent":
        raise InputError(
            f"{flags.run} is not a recurrent run. Train one: python -m train.recurrent."
        )
    _draw(run, whole_number("--seed", flags.seed, 0, MAX_SEED), flags.out)


def _draw(run: Run, seed: int, out: Path) -> None:
    # Imported late, as --help needs neither torch nor matplotlib.
    from agents.learned.recurrent import load_recurrent
    from blackjack_env.solver import betting_correlation, effects_of_removal
    from train.memory import probe
    from train.memory.picture import RANK_NAMES, memory_figure

    rules, network = run.config.rules, load_recurrent(run).network
    shoes = probe.played_shoes(network, rules, seed)
    learned, exact = probe.rank_effects(network, shoes), effects_of_removal(rules)
    if not learned.any():
        raise InputError(f"No card moves the bets of {run.folder} yet. Train it for longer.")
    rows = zip(RANK_NAMES, learned, exact, HI_LO_TAGS, strict=True)
    lines = [[rank, f"{bet:+.3f}", f"{edge:+.3%}", f"{tag:+}"] for rank, bet, edge, tag in rows]
    ours, hi_lo = (f"{betting_correlation(rules, tags):.3f}" for tags in (learned, HI_LO_TAGS))
    columns = ["card seen", "its mean bet", "the exact edge", "Hi-Lo"]
    title = f"What {run.folder} learned on {rules}"
    show([heading(title), grid(columns, [*lines, ["betting correlation", ours, "", hi_lo]])])
    counts: dict[str, ArrayLike] = {
        f"learned (betting correlation {ours})": learned,
        "exact effects of removal": exact,
        f"Hi-Lo ({hi_lo})": HI_LO_TAGS,
    }
    save_figure(memory_figure(title, counts, probe.trace_shoe(network, rules, shoes)), out)
    print(f"\nSaved {out}")


if __name__ == "__main__":
    main()
