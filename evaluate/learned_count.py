"""Works out the card count that a policy keeps, from its bets alone, and draws it.

A count gives each rank a *tag*: the amount that seeing one such card adds to the count. As only the
bets are looked at, this works for any policy, whatever its memory is made of.
"""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from rich.console import RenderableType

from blackjack_env import InputError
from blackjack_env.arrays import Floats, Integers
from blackjack_env.layout import ACE, BET, HI_LO_TAG, cards_by_value
from blackjack_env.matchup import Matchup
from blackjack_env.output.text_tables import grid, heading, paragraph
from blackjack_env.policies import Player
from blackjack_env.solver import betting_correlation, effects_of_removal, perfect_return
from blackjack_env.vector import BlackjackVectorEnv

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

SHOES = 2000
RANK_NAMES = ("ace", *"23456789", "ten")
HI_LO_TAGS = HI_LO_TAG[ACE:]
_LEARNED, _EXACT, _HI_LO = "#d55e00", "#0072b2", "#b4b9bf"


class LearnedCount:
    """Estimates how each card that a policy sees changes its bet, and shows the result.

    The estimates are shown beside the Hi-Lo count's values, and beside each card's exact effect on
    the player's expected winnings.
    """

    def __init__(self, name: str, matchup: Matchup, policy: Any, seed: int) -> None:
        self._rules, self._bets = matchup.rules, played_bets(matchup, policy, seed)
        if not np.ptp(sizes := self._bets.sizes):
            raise InputError(f"{name} always bets {sizes[0]}, so it has no count to show.")
        self._tags, explained = rank_effects(self._bets)
        self._exact = effects_of_removal(self._rules)
        self._correlations = [
            f"{betting_correlation(self._rules, tags):.3f}" for tags in (self._tags, HI_LO_TAGS)
        ]
        self._title = f"The count of {name} on {matchup}"
        self._fit = f"That count explains {explained:.0%} of the variance of its bets."

    def text(self) -> list[RenderableType]:
        """Return a text table with a row for each rank."""
        ranks = zip(RANK_NAMES, self._tags, self._exact, HI_LO_TAGS, strict=True)
        rows = [[rank, f"{bet:+.3f}", f"{edge:+.3%}", f"{tag:+}"] for rank, bet, edge, tag in ranks]
        own, hi_lo = self._correlations
        rows.append(["betting correlation", own, "", hi_lo])
        columns = ["card seen", "its mean bet", "the exact edge", "Hi-Lo"]
        return [heading(self._title), grid(columns, rows), paragraph(self._fit)]

    def figure(self) -> "Figure":
        """Draw each card's effect on the bet, and the policy's bets through one shoe."""
        from matplotlib.figure import Figure  # late, as matplotlib is slow to import

        figure = Figure(figsize=(12, 4.8), dpi=110, layout="constrained")
        figure.suptitle(f"{self._title}\n{self._fit}", weight="bold", parse_math=False)
        axes = figure.subplot_mosaic([["tags", "edge"], ["tags", "bet"]], height_ratios=[2, 1])
        own, hi_lo = self._correlations
        counts: dict[str, ArrayLike] = {
            f"its own (betting correlation {own})": self._tags,
            "exact effects of removal": self._exact,
            f"Hi-Lo ({hi_lo})": HI_LO_TAGS,
        }
        _draw_tags(axes["tags"], counts)
        shoes, unseen, sizes = self._bets
        shown = shoes == shoes[sizes == sizes.max()].min()
        edges = perfect_return(self._rules, unseen[shown])
        _draw_shoe(axes["edge"], axes["bet"], edges, sizes[shown])
        for panel in axes.values():
            panel.spines[["top", "right"]].set_visible(False)
        return figure


class Bets(NamedTuple):
    """A row for each round played: its shoe's number, the unseen cards by rank, and the bet."""

    shoes: Integers
    unseen: Integers
    sizes: Integers


def played_bets(matchup: Matchup, policy: Any, seed: int) -> Bets:
    """Play `SHOES` whole shoes, and return every bet that the policy made."""
    if not (matchup.rules.penetration and matchup.rules.bets):
        raise InputError(f"{matchup} has no bets on a lasting shoe. Try --rules memory-hard.")
    policy, rng = matchup.adapt(policy), np.random.default_rng(seed)
    player, shown = Player(policy, rng), matchup.shown_to(policy)
    num_envs = 1 if policy.plays_in_order else SHOES
    env = BlackjackVectorEnv(num_envs, shown.rules, autoreset_mode="SameStep")
    bets, steps = np.array(shown.rules.bets), []
    for first in range(0, SHOES, num_envs):
        observations, _ = env.reset(seed=int(rng.integers(2**63)))
        starts = dealing = np.ones(num_envs, bool)
        while dealing.any():
            actions = player.act(observations, env.action_masks(), starts)
            at = np.flatnonzero(dealing & (shown.layout.column(observations, "question") == BET))
            steps.append((first + at, env.unseen_cards()[at], bets[actions[at]]))
            observations, _, starts, _, _ = env.step(actions)
            dealing = dealing & ~starts
    return Bets(*map(np.concatenate, zip(*steps, strict=True)))


def rank_effects(bets: Bets) -> tuple[Floats, float]:
    """Return how much seeing one card of each rank changes the mean bet, and the R² of that fit.

    The bets are fitted by least squares to each rank's share of the unseen cards.
    """
    usual, cards = cards_by_value(1) / 52, bets.unseen.sum(axis=1, keepdims=True)
    terms = np.column_stack([usual - bets.unseen / cards, np.ones(len(cards))])
    line = np.linalg.lstsq(terms, bets.sizes, rcond=1e-9)[0]
    explained = 1 - np.var(bets.sizes - terms @ line) / np.var(bets.sizes)
    return (line[:-1] - line[:-1] @ usual) * np.mean(1 / cards), float(explained)


def _draw_tags(axes: "Axes", counts: dict[str, ArrayLike]) -> None:
    places = np.arange(len(RANK_NAMES))
    bars = zip((-0.27, 0, 0.27), (_LEARNED, _EXACT, _HI_LO), counts.items(), strict=True)
    for shift, colour, (label, tags) in bars:
        scale = np.sqrt(np.mean(np.square(tags))) or 1
        axes.bar(places + shift, np.divide(tags, scale), 0.27, color=colour, label=label)
    axes.axhline(0, color="black", linewidth=0.6)
    axes.set_xticks(places, RANK_NAMES)
    axes.set(title="How a card seen moves the bet", ylabel="each scaled to a root mean square of 1")
    axes.legend(frameon=False, loc="lower center")


def _draw_shoe(edge: "Axes", bet: "Axes", edges: ArrayLike, bets: ArrayLike) -> None:
    rounds = np.arange(1, np.size(bets) + 1)
    edge.axhline(0, color="black", linewidth=0.6)
    edge.plot(rounds, edges, ".-", color=_EXACT)
    edge.set(title="The first shoe in which it made its largest bet", ylabel="exact edge")
    edge.yaxis.set_major_formatter("{x:.1%}")
    edge.tick_params(labelbottom=False)
    bet.sharex(edge)
    bet.bar(rounds, bets, color=_LEARNED)
    bet.set(xlabel="round", ylabel="its bet")
    bet.locator_params(integer=True)
