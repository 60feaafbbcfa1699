"""Seats the entrants of a round robin, and works out the return of each pair."""

from collections.abc import Iterable, Mapping

import numpy as np

from agents.loading import load_policy
from blackjack_env import InputError, Policy, Rules
from blackjack_env.game_graph.observations import duel_observations
from blackjack_env.layout import Seat, require_turns
from blackjack_env.matchup import Matchup, MatchupLike, as_matchup
from blackjack_env.policies import TablePolicy, adapt, tabulate
from blackjack_env.policies.interface import Interface
from blackjack_env.policies.protocols import errors_named, name_of
from blackjack_env.runs.run import find_run
from blackjack_env.solver import expected_return
from blackjack_env.solver.minimax.equilibrium import worst_return
from blackjack_env.solver.minimax.recall import why_no_equilibrium
from evaluate.round_robin.results import BEST_REPLY, RoundRobin
from evaluate.scoring import Source, is_name

MAX_ENTRANTS = 50  # in each seat

Entrants = Iterable[Source] | Mapping[str, Source]


def round_robin(
    players: Entrants | None = None,
    dealers: Entrants | None = None,
    rules: MatchupLike | None = None,
) -> RoundRobin:
    """The player's exact return for every pair of a player and a dealer.

    Each side is a list of names or policies, or a dict that labels them: else the built-in names.
    The rules are those of the first run that is named, or else `twist`.
    """
    named = {"player": _labelled(players), "dealer": _labelled(dealers)}
    matchup = as_matchup(rules or env_of(named["player"].values(), named["dealer"].values()))
    rules = matchup.rules
    require_turns(rules)
    if rules.decks:
        raise InputError("A round robin is exact, and needs decks=None (--decks endless).")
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
    """The named policies that can take this seat."""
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
    """The env of the first run among these entrants, or else `twist`."""
    sides: dict[Seat, Iterable[Source]] = {"player": players, "dealer": dealers}
    runs = (find_run(name, seat) for seat in sides for name in sides[seat] if is_name(name))
    env = next((run.interface for run in runs if run), Interface(Rules()))
    return Matchup(env.rules, encoding=env.encoding, wrappers=env.wrappers)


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
            raise InputError("A dict of entrants maps labels to policies. Put a table in a list.")
        taken = label in labelled and not (is_name(source) and is_name(labelled[label]))
        if taken or label == BEST_REPLY:
            raise InputError(f"The label {label!r} is taken. Give a dict with one for each policy.")
        labelled[label] = source
    return labelled


def _seated(
    entrants: dict[str, Source], matchup: Matchup, seat: Seat, notes: list[str]
) -> dict[str, Policy]:
    """Each entrant as a table of his answers, with a note on any that had to be mended."""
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
