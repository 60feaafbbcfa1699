"""Draws Q against the true values, one by one and averaged for each total."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from blackjack_env.arrays import Floats
from blackjack_env.diagnosis.states import States
from blackjack_env.layout import ACTION_NAMES, PLAY

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Pictures(NamedTuple):
    """The arrays have a row for each state and a column for each action."""

    states: States
    q: Floats
    from_data: Floats
    """What Q is compared with, where the rules have no model."""
    counts: Floats

    def figure(self) -> "Figure":
        from matplotlib.figure import Figure  # late, as it is slow to import
        from matplotlib.ticker import MaxNLocator

        field, figure = self.states.field, Figure((12, 3.8), dpi=90, layout="constrained")
        reference, truth = self.from_data, "the data's values"
        if best := self.states.solution:
            reference, truth = np.full(self.q.shape, np.nan), "the true values"
            reference[: len(best.masks)] = best.action_values(best.observations)
        scatter, *by_total = figure.subplots(1, 3)
        by_total[1].sharey(by_total[0])
        weights = self.counts if self.counts.any() else np.ones(self.q.shape)
        shown = np.isfinite(self.q + reference) & (weights > 0)
        shown &= (field("question") == PLAY)[:, None]
        for action, name in enumerate(ACTION_NAMES[: self.q.shape[1]]):
            cells, colour = shown[:, action], f"C{action}"
            pairs = reference[cells, action], self.q[cells, action]
            sizes = 2 + 40 * np.sqrt(weights[cells, action] / weights.max()) * self.counts.any()
            scatter.scatter(*pairs, sizes, colour, alpha=0.5, linewidths=0, label=name)
            for soft, axes in enumerate(by_total):
                hands = cells & (field("usable_ace") == soft)
                totals, places = np.unique(field("hand_value")[hands], return_inverse=True)
                visits = weights[hands].sum(axis=1)
                shares = visits / np.bincount(places, visits)[places]
                for values, style in ((self.q, "o-"), (reference, "--")):
                    means = np.bincount(places, shares * values[hands, action])
                    axes.plot(totals, means, style, color=colour, markersize=4)
        scatter.axline((0, 0), slope=1, color="grey", linewidth=0.8)
        scatter.set(title="Each value, sized by its tries", xlabel=truth, ylabel="your Q")
        scatter.legend()
        for kind, axes in zip(("Hard", "Soft"), by_total, strict=True):
            axes.set(title=f"{kind} hands", xlabel="total", ylabel=f"your Q; {truth} dashed")
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        return figure
