"""`python -m evaluate.round_robin`: the exact return of every player against every dealer."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, field, replace
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, Annotated

import numpy as np
import tyro
from numpy.typing import NDArray
from rich.console import RenderableType

from agents.loading import load_policy
from blackjack_env import InputError, Policy, Rules
from blackjack_env.arrays import Floats
from blackjack_env.game_graph.observations import duel_observations
from blackjack_env.layout import Seat, require_turns
from blackjack_env.matchup import Matchup, MatchupLike, as_matchup
from blackjack_env.output.export import as_csv
from blackjack_env.output.saving import PICTURES, FilePath, file_format, save_figure, save_text
from blackjack_env.output.text_tables import WIDTH, as_text, grid, heading, paragraph, show
from blackjack_env.policies import TablePolicy, adapt, tabulate
from blackjack_env.policies.interface import Interface
from blackjack_env.policies.protocols import errors_named, name_of
from blackjack_env.runs.run import find_run
from blackjack_env.solver import expected_return
from blackjack_env.solver.two_players import why_no_equilibrium, worst_return
from evaluate.cli import RuleFlags, Switch, flag, read_flags, short_errors
from evaluate.scoring import Source, is_name

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BEST_REPLY = "best reply"
_CORNER = "player \\ dealer"
FORMATS = (*PICTURES, ".csv")


@dataclass(frozen=True, eq=False, repr=False)
class RoundRobin:
    """The results of a round robin. Every number is the player's exact return in a round."""

    rules: Rules
    players: tuple[str, ...]
    dealers: tuple[str, ...]
    returns: Floats
    """A row for each player and a column for each dealer."""
    floors: Floats | None
    """Each player's return against its worst dealer. None if the rules have no equilibrium."""
    ceilings: Floats | None
    """The return of the best possible player against each dealer."""
    notes: tuple[str, ...]

    def __getitem__(self, pair: tuple[str, str]) -> float:
        """Return the result of one pair: `results[player, dealer]`."""
        cells = {
            (player, dealer): float(self.returns[row, column])
            for row, player in enumerate(self.players)
            for column, dealer in enumerate(self.dealers)
        }
        return cells[pair]

    def __repr__(self) -> str:
        return as_text(self.text())

    @property
    def title(self) -> str:
        return f"{self.rules}: the player's exact return in a round"

    def text(self) -> list[RenderableType]:
        """Return a text table, split into blocks of dealers that fit a terminal."""
        players, dealers, cells = self._with_best_replies()
        margin = max(map(len, (_CORNER, *players)))
        parts: list[RenderableType] = [heading(self.title)]
        for block in _blocks([max(len(dealer), 7) + 2 for dealer in dealers], WIDTH - margin):
            lines = [
                [player, *map(_rounded, row[block])]
                for player, row in zip(players, cells, strict=True)
            ]
            parts.append(grid([_CORNER, *dealers[block]], lines))
        return [*parts, *map(paragraph, self.notes)]

    def to_json(self) -> str:
        arrays = {"returns": self.returns, "floors": self.floors, "ceilings": self.ceilings}
        lists = {key: None if array is None else array.tolist() for key, array in arrays.items()}
        names = {"rules": str(self.rules), "players": self.players, "dealers": self.dealers}
        return json.dumps(names | lists | {"notes": self.notes}, indent=2)

    def to_csv(self) -> str:
        players, dealers, cells = self._with_best_replies()
        rows = np.ma.masked_invalid(cells).tolist()
        return as_csv(
            [
                {_CORNER: player} | dict(zip(dealers, row, strict=True))
                for player, row in zip(players, rows, strict=True)
            ]
        )

    def figure(self) -> "Figure":
        """Draw the heat map."""
        return heat_map(self.title, *self._with_best_replies())

    def save(self, path: FilePath) -> None:
        """Write the heat map, or the numbers if the name ends in .csv."""
        if file_format(path, FORMATS) == ".csv":
            save_text(self.to_csv(), path)
        else:
            save_figure(self.figure(), path)

    def _with_best_replies(self) -> tuple[tuple[str, ...], tuple[str, ...], Floats]:
        if self.floors is None or self.ceilings is None:
            return self.players, self.dealers, self.returns
        cells = np.block([[self.returns, self.floors[:, None]], [self.ceilings, np.nan]])
        return (*self.players, BEST_REPLY), (*self.dealers, BEST_REPLY), cells


def _blocks(widths: list[int], room: int) -> list[slice]:
    """Split columns of these widths into groups that are each at most `room` wide."""
    starts = [0]
    for at in range(1, len(widths)):
        if sum(widths[starts[-1] : at + 1]) > room:
            starts.append(at)
    return list(map(slice, starts, [*starts[1:], len(widths)]))


def _rounded(value: float) -> str:
    return "" if np.isnan(value) else f"{value:+z.4f}"


_LINEAR_UP_TO = 0.02  # colours change more slowly beyond this, so small returns stay visible
_LABEL_LETTERS = 40


def heat_map(
    title: str, players: Sequence[str], dealers: Sequence[str], returns: NDArray[np.float64]
) -> "Figure":
    from matplotlib.colors import AsinhNorm  # late, as matplotlib is slow to import
    from matplotlib.figure import Figure

    size = (max(3.5 + 0.72 * len(dealers), 7), 2.6 + 0.42 * len(players))
    figure = Figure(size, dpi=110, layout="constrained")
    axes = figure.subplots()
    limit = max(float(np.nanmax(abs(returns))), _LINEAR_UP_TO)
    shade = AsinhNorm(_LINEAR_UP_TO, -limit, limit)
    axes.pcolormesh(returns, cmap="RdBu", norm=shade, edgecolors="white", linewidth=1)
    for (row, column), value in np.ndenumerate(returns):
        if not np.isnan(value):
            ink = "white" if abs(shade(value) - 0.5) > 0.3 else "black"
            text = f"{value:+z.4f}".replace("-", "\N{MINUS SIGN}")
            axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=ink, size=9)
    axes.set_xticks(
        np.arange(len(dealers)) + 0.5,
        _short(dealers),
        parse_math=False,
        rotation=35,
        ha="right",
        rotation_mode="anchor",
    )
    axes.set_yticks(np.arange(len(players)) + 0.5, _short(players), parse_math=False)
    axes.set(xlabel="dealer", ylabel="player", frame_on=False)
    axes.tick_params(length=0)
    axes.invert_yaxis()
    key = "Blue: the player wins. Red: the dealer wins."
    figure.suptitle(f"{fill(title, 70)}\n{key}", parse_math=False)
    return figure


def _short(labels: Sequence[str]) -> list[str]:
    """Shorten long labels. A path keeps its end, as that is what tells runs apart."""
    return [
        name if len(name) <= _LABEL_LETTERS else "…" + name[-_LABEL_LETTERS:] for name in labels
    ]


MAX_ENTRANTS = 50  # in each seat

Entrants = Iterable[Source] | Mapping[str, Source]


def round_robin(
    players: Entrants | None = None,
    dealers: Entrants | None = None,
    rules: MatchupLike | None = None,
) -> RoundRobin:
    """Work out the player's exact return for every pair of a player and a dealer.

    Each side is a list of names or policies, or a dict of them keyed by label. It defaults to the
    built-in policies. The rules default to those of the first run that is named, or else `twist`.
    """
    named = {"player": _labelled(players), "dealer": _labelled(dealers)}
    matchup = as_matchup(rules or env_of(named["player"].values(), named["dealer"].values()))
    rules = matchup.rules
    require_turns(rules)
    if rules.decks:
        raise InputError("A round robin is exact, and needs an endless shoe. Set decks to endless.")
    notes: list[str] = []
    rows = _seated(
        named["player"] or _labelled(built_in(rules, "player")), matchup, "player", notes
    )
    columns = _seated(
        named["dealer"] or _labelled(built_in(rules, "dealer")), matchup, "dealer", notes
    )
    returns = [
        [expected_return(rules, player, dealer=dealer) for dealer in columns.values()]
        for player in rows.values()
    ]
    pairs = (rules, tuple(rows), tuple(columns), np.array(returns))
    if reason := why_no_equilibrium(rules):
        return RoundRobin(*pairs, None, None, (*notes, f"Best replies are left out. {reason}"))
    floors = [worst_return(matchup, "player", player) for player in rows.values()]
    ceilings = [-worst_return(matchup, "dealer", dealer) for dealer in columns.values()]
    return RoundRobin(*pairs, np.array(floors), np.array(ceilings), tuple(notes))


def built_in(rules: Rules, seat: Seat) -> list[str]:
    """Return the names of the built-in policies that can take this seat."""
    return [
        *([] if why_no_equilibrium(rules) else ["equilibrium"]),
        "optimal",
        *(["basic"] if seat == "player" and rules.dealer_shows != "none" else []),
        "mimic-dealer",
        *(f"stick-on-{total}" for total in range(15, 19)),
        "always-stick",
        "random",
    ]


def env_of(players: Iterable[Source], dealers: Iterable[Source]) -> Matchup:
    """Return the env of the first run among these entrants, or else `twist`."""
    sides: dict[Seat, Iterable[Source]] = {"player": players, "dealer": dealers}
    runs = (find_run(name, seat) for seat in sides for name in sides[seat] if is_name(name))
    env = next((run.interface for run in runs if run), Interface(Rules()))
    return Matchup(replace(env, seat="player"))


def _labelled(entrants: Entrants | None) -> dict[str, Source]:
    if entrants is None:
        return {}
    if is_name(entrants) or not isinstance(entrants, Iterable):
        entrants = [entrants]
    if isinstance(entrants, Mapping):
        pairs = list(entrants.items())
    else:
        pairs = [(name_of(source), source) for source in entrants]
    if not 1 <= len(pairs) <= MAX_ENTRANTS:
        raise InputError(f"Give each seat 1 to {MAX_ENTRANTS} policies, not {len(pairs)}.")
    labelled: dict[str, Source] = {}
    for label, source in pairs:
        if not isinstance(label, str):
            raise InputError("A dict of entrants maps labels to policies. Put a Q-table in a list.")
        taken = label in labelled and not (is_name(source) and is_name(labelled[label]))
        if taken or label == BEST_REPLY:
            raise InputError(f"The label {label!r} is taken. Give a dict with one for each policy.")
        labelled[label] = source
    return labelled


def _seated(
    entrants: dict[str, Source], matchup: Matchup, seat: Seat, notes: list[str]
) -> dict[str, Policy]:
    """Load each policy for this seat, and return it as a lookup table of its moves, by label.

    A warning is appended to `notes` for each policy that has illegal or missing moves.
    """
    interface = matchup.duel_interface(seat)
    observations, masks = duel_observations(matchup.rules, seat)
    tables: dict[str, Policy] = {}
    for label, source in entrants.items():
        with errors_named(label):
            policy = load_policy(source, seat=seat) if is_name(source) else source
            answers = tabulate(adapt(policy, interface), observations, masks)
        table = TablePolicy(interface.layout, observations, answers.probabilities)
        tables[label] = adapt(table, interface.native)
        lapses = {"tries an illegal move": answers.illegal, "has no entry": answers.missing}
        notes += [
            f"The {seat} {label} {lapse} at {count:,} of {len(masks):,} observations."
            for lapse, found in lapses.items()
            if (count := np.count_nonzero(found))
        ]
    return tables


@dataclass(frozen=True, kw_only=True)
class RoundRobinFlags:
    """Play every player against every dealer of a twist game, exactly, and draw a heat map."""

    policies: Annotated[tyro.conf.Positional[tuple[str, ...]], flag("POLICY...")] = ()
    """Policies to add. A run plays the seats that it was trained in. Any other plays both."""
    players: Annotated[tuple[str, ...], flag("POLICY...")] = ()
    """The players, in place of the built-in ones."""
    dealers: Annotated[tuple[str, ...], flag("POLICY...")] = ()
    """The dealers, in place of the built-in ones."""
    out: Annotated[Path | None, flag("FILE")] = None
    """The .png, .svg, .pdf or .csv file to write. Without --json the default is
    round-robin-RULES.png."""
    json: Switch = False
    """Print the returns as JSON."""
    rules: RuleFlags = field(default_factory=RuleFlags)

    def extras(self, seat: Seat) -> list[str]:
        return [
            name
            for name in self.policies
            if not (run := find_run(name)) or seat in run.config.seats
        ]


@short_errors()
def main(arguments: Sequence[str] | None = None) -> None:
    flags = read_flags(RoundRobinFlags, "python -m evaluate.round_robin", arguments)
    if flags.out:
        file_format(flags.out, FORMATS)
    players, dealers = flags.extras("player"), flags.extras("dealer")
    env = flags.rules.env(env_of([*players, *flags.players], [*dealers, *flags.dealers]))
    rules = env.rules
    players += flags.players or built_in(rules, "player")
    dealers += flags.dealers or built_in(rules, "dealer")
    if flags.out and flags.out.resolve() in [Path(name).resolve() for name in players + dealers]:
        raise InputError(f"--out would overwrite the entrant {flags.out}. Name another file.")
    with redirect_stdout(sys.stderr):  # a user's policy may print
        results = round_robin(players, dealers, env)
    if flags.json:
        print(results.to_json())
    else:
        show(results.text())
    if flags.out or not flags.json:
        results.save(path := flags.out or Path(f"round-robin-{rules.name}.png"))
        print(f"\nSaved {path}", file=sys.stderr if flags.json else sys.stdout)


if __name__ == "__main__":
    main()
