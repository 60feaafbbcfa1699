"""`Report`: the verdict of `diagnose` and each check behind it, as text and for a notebook."""

from base64 import b64encode
from dataclasses import dataclass, field
from html import escape
from textwrap import TextWrapper, fill
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from blackjack_env.arrays import Floats, Integers
from blackjack_env.diagnosis.evidence import States
from blackjack_env.errors import InputError
from blackjack_env.layout import ACTION_NAMES, PLAY
from blackjack_env.output.saving import FilePath, picture_bytes, save_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Verdict = Literal["sound", "bug", "unproven"]
Outcome = Literal["passed", "failed", "unproven", "skipped"]

_WIDTH = 96
_LOWEST_USUAL_DISCOUNT = 0.9


class Bug(NamedTuple):
    summary: str
    look_for: str


BUGS = {
    "same_seed": Bug(
        "the episodes repeat the same cards",
        "Look for `env.reset(seed=...)` inside the loop. Pass the seed to the first reset only.",
    ),
    "aliased_observation": Bug(
        "the stored state is really the next state",
        "Look for `state[:] = next_state` or another reused array, and for `state = next_state` "
        "above the update. Store a copy, and move on only after the update.",
    ),
    "stale_state": Bug(
        "the stored state is not the one in which the action was taken",
        "Look for a missing `state = next_state`, or a `reset` whose observation is thrown away.",
    ),
    "reward_lag": Bug(
        "a step is stored with the reward of another step",
        "Look for a `reward` that is stored before `env.step(...)` sets it, or a list of rewards "
        "that is indexed one off. A state and its action go with the reward of that same step.",
    ),
    "reset_step": Bug(
        "the step in which a vector env only resets is learned from",
        "Look for an update or a `buffer.add(...)` after every `envs.step(...)`. The step after an "
        "episode's end ignores its action and deals new cards: keep `resetting = terminated | "
        "truncated`, and skip those sub-envs in the next step.",
    ),
    "swapped_actions": Bug(
        "the actions are not in the env's order",
        "Look at the line that calls `env.step(...)`. Action 0 is stick (stand), and 1 is twist "
        "(hit).",
    ),
    "dropped_field": Bug(
        "a field of the observation is left out of the state",
        "Look for the line that makes the state, such as `state = observation[:2]`, and keep the "
        "field.",
    ),
    "terminal_bootstrap": Bug(
        "the next state's value is added on an episode's last step too",
        "Look for `target = reward + gamma * next_value`. Once the episode is over, the target is "
        "the reward alone: multiply the second term by `(1 - terminated)`, not by `terminated`.",
    ),
    "done_off_by_one": Bug(
        "a step uses the done flag of the step before or after it",
        "Look at the index of `dones` in the loop that computes the returns. The flag that "
        "`env.step` returned at step t cuts step t off from step t + 1.",
    ),
    "uncut_advantages": Bug(
        "advantages flow from one episode back into the one before",
        "Look for `advantage = delta + gamma * lam * advantage`. Multiply the second term by "
        "`(1 - done)`, where done is `terminated | truncated`.",
    ),
    "time_limit": Bug(
        "an episode that a time limit cuts short does not get the value of its final state",
        "Look for `done = terminated | truncated` in the target. After a truncation the target is "
        "`reward + gamma * value(final observation)`. A vector env that resets in the same step "
        'keeps that observation in `info["final_obs"]`.',
    ),
    "last_value": Bug(
        "the rollout's last step does not get the value of the state after it",
        "Look at the start of the loop that computes the returns. It needs the critic's value of "
        "the observation that the last step returned.",
    ),
    "no_bootstrap": Bug(
        "a step gets no credit for what happens after it",
        "Look for a target that is only `reward`, for returns that are summed forwards, and for a "
        "target network or a second Q-table that is never updated.",
    ),
    "advantages_as_returns": Bug(
        "the critic's targets are the advantages",
        "The critic's targets are `returns = advantages + values`, taken before the advantages are "
        "normalised. Pass those in `rollout=` too.",
    ),
    "wrong_returns": Bug(
        "the returns follow a formula that is no λ-return",
        "Compare your loop, which must run backwards, with `G[t] = r[t] + gamma * (1 - done[t]) * "
        "((1 - lam) * V[t + 1] + lam * G[t + 1])`.",
    ),
    "wrong_max": Bug(
        "the next state's value is not that of its best action",
        "Look for `min`, `argmax` or `q[next_state][action]` in the target, where `max` belongs.",
    ),
    "illegal_actions": Bug(
        "the next state's value is a max over illegal actions too",
        "Look for `q[next_state].max()`. An illegal action is never tried, so it keeps its "
        'first value: take the max only where the next step\'s `info["action_mask"]` is set.',
    ),
    "step_size": Bug(
        "steps are so large that even often-visited values stay noisy",
        "Look for `alpha` in `q[state][action] += alpha * (target - q[state][action])`. Try 0.01, "
        "or 1/n for the n-th visit to that state and action.",
    ),
    "out_of_range": Bug(
        "the values have grown beyond any return",
        "Look for a target without `(1 - terminated)`, a wrong sign in `target - value`, or a step "
        "size that is far too large.",
    ),
    "flat_values": Bug(
        "the values do not depend on the state",
        "Look for a loss that compares shapes (n, 1) and (n,), targets that are shuffled apart "
        "from their states, an update that never reaches the values, or rewards that are "
        "stored one step late.",
    ),
    "exploration": Bug(
        "some actions that matter are hardly ever tried",
        "Look for an `argmax` with no random moves beside it, or an epsilon that reaches 0 early. "
        "Keep epsilon at 0.1 or more for most of the run. An actor must sample its actions.",
    ),
    "wrong_direction": Bug(
        "the learner has moved towards the worse actions",
        "Look at the signs. An optimiser minimises, so the loss is `-(advantage * log_prob)`. An "
        "advantage is `return - value`, and PPO's ratio is `exp(new_log_prob - old_log_prob)`.",
    ),
    "idle_actor": Bug(
        "the actor does not follow its own critic",
        "Look for an actor that is missing from the optimiser, a `detach()` or `no_grad()` on the "
        "new log-probabilities, or advantages that are shuffled apart from their actions.",
    ),
}


class Finding(NamedTuple):
    """A bug or a note, with the numbers that show it."""

    name: str
    evidence: str


@dataclass(frozen=True)
class Check:
    """One part of a diagnosis.

    Attributes:
        outcome: `"passed"`, `"failed"` if it proves a bug, `"unproven"` if it could show neither,
            or `"skipped"` if what it needs was not given.
        evidence: Sentences that give the numbers found.
        advice: What to do next, if the outcome is `"unproven"`.
    """

    outcome: Outcome
    evidence: str
    advice: str = ""
    bugs: tuple[Finding, ...] = ()
    notes: tuple[Finding, ...] = ()


def failed(*bugs: Finding) -> Check:
    return Check("failed", " ".join(dict.fromkeys(bug.evidence for bug in bugs)), bugs=bugs)


def doubts_about_discount(found: float, declared: float | None) -> list[str]:
    """Return a list with a warning if the γ found in a learner's numbers is suspect, or else [].

    It is suspect if it differs from the declared γ, or if none was declared and it is below 0.9.
    """
    if declared is not None:
        differs = bool(abs(found - declared) > 1e-3)
        return [f"But the discount that was declared is {declared:g}."] * differs
    told = "But many bugs look like so low a discount. If you chose it, declare it as `discount=`."
    return [told] * bool(found < _LOWEST_USUAL_DISCOUNT - 1e-3)


class Impossible(NamedTuple):
    """Stored transitions that break one rule of the game."""

    reason: str
    places: Integers
    example: str


class Picture(NamedTuple):
    """The data for a report's plot: the learner's values, and those that they are compared with.

    The arrays have a row for each state, and one column for V or a column for each action.
    """

    states: States
    estimates: Floats
    reference: Floats
    weights: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """What `diagnose` found. Print it, or show it in a notebook, to read the evidence.

    Attributes:
        verdict: `"sound"` if the checks show that the learner is right, `"bug"` if one proves it
            wrong, and otherwise `"unproven"`.
        checks: The `Check` of `"steps"`, `"targets"`, `"values"` and `"policy"`.
        regret: What the policy loses in an episode compared with best play. It is None if there
            is no policy, or the game has no exact solution.
        impossible: The stored transitions that cannot have happened. Each entry has a `reason`,
            and the `places` of the transitions with that fault.
    """

    verdict: Verdict
    checks: dict[str, Check]
    regret: float | None
    impossible: list[Impossible]
    _summary: str
    _picture: Picture | None
    _notes: list[Finding] = field(default_factory=list)

    @property
    def bugs(self) -> tuple[str, ...]:
        """The names of the bugs that were proved, such as `("time_limit",)`."""
        return tuple(dict.fromkeys(bug.name for it in self.checks.values() for bug in it.bugs))

    @property
    def notes(self) -> tuple[str, ...]:
        """The names of other reasons why the learner differs from best play."""
        return tuple(note.name for note in self._notes)

    def save(self, path: FilePath) -> None:
        """Save a picture of the learner's values beside the exact ones.

        Args:
            path: The file to write. Its suffix, such as `.png`, sets the format.
        """
        if self._picture is None:
            raise InputError("This report has no values to draw. Pass q or critic= to diagnose.")
        save_figure(_figure(self._picture), path)

    def __repr__(self) -> str:
        item = TextWrapper(_WIDTH, initial_indent="- ", subsequent_indent="  ").fill
        sections = ([fill(title, _WIDTH), *map(item, lines)] for title, lines in self._sections())
        return "\n\n".join(map("\n".join, sections))

    def _repr_html_(self) -> str:
        parts = []
        for title, lines in self._sections():
            items = "".join(f"<li>{_with_code(line)}</li>" for line in lines)
            parts.append(f"<p><b>{_with_code(title)}</b></p><ul>{items}</ul>")
        if self._picture:
            image = b64encode(picture_bytes(_figure(self._picture))).decode()
            source = f"data:image/png;base64,{image}"
            parts.append(f'<img alt="The values beside the exact ones" src="{source}">')
        return "".join(parts)

    def _sections(self) -> list[tuple[str, list[str]]]:
        sections = [(f"Verdict: {self.verdict}. {self._summary}", list[str]())]
        for name, check in self.checks.items():
            advice = [BUGS[bug.name].look_for for bug in check.bugs]
            advice += [check.advice] * bool(check.advice and self.verdict != "bug")
            sections.append((f"{name.capitalize()}: {check.outcome}", [check.evidence, *advice]))
        broken = [
            f"{len(it.places):,}, as {it.reason}. Number {it.places[0]:,} is {it.example}."
            for it in self.impossible
        ]
        notes = [f"{it.name}: {it.evidence}" for it in self._notes if it.name not in self.bugs]
        others = {"Stored transitions that cannot have happened": broken, "Notes": notes}
        return sections + [(title, lines) for title, lines in others.items() if lines]


def _with_code(text: str) -> str:
    parts = escape(text).split("`")
    return "".join(f"<code>{part}</code>" if at % 2 else part for at, part in enumerate(parts))


def _figure(picture: Picture) -> "Figure":
    """Plot the learner's values against the reference values, and both against the hand's total."""
    from matplotlib.figure import Figure  # late, as it is slow to import
    from matplotlib.ticker import MaxNLocator

    states, estimates, reference, weights = picture
    truth = "the exact values" if states.solution else "the data's values"
    totals, soft = states.field("hand_value"), states.field("usable_ace") > 0
    panels = [("Hard hands", "total", totals, ~soft), ("Soft hands", "total", totals, soft)]
    if states.is_long_game:
        panels[1] = "All hands", "chips", states.field("chips"), np.ones(len(soft), bool)
    figure = Figure((12, 3.8), dpi=90, layout="constrained")
    scatter, *means = figure.subplots(1, 3)
    means[1].sharey(means[0])
    shown = np.isfinite(estimates + reference) & (weights > 0)
    shown &= (states.field("question") == PLAY)[:, None]
    names = ACTION_NAMES[: estimates.shape[1]] if estimates.shape[1] > 1 else ["V"]
    for column, name in enumerate(names):
        cells, colour = shown[:, column], f"C{column}"
        sizes = 2 + 40 * np.sqrt(weights[cells, column] / weights.max())
        pairs = reference[cells, column], estimates[cells, column]
        scatter.scatter(*pairs, sizes, colour, alpha=0.5, linewidths=0, label=name)
        for axes, (_, _, across, chosen) in zip(means, panels, strict=True):
            places, groups = np.unique(across[cells & chosen], return_inverse=True)
            visits = weights[cells & chosen].sum(axis=1)
            shares = visits / np.bincount(groups, visits)[groups]
            for values, style in ((estimates, "o-"), (reference, "--")):
                heights = np.bincount(groups, shares * values[cells & chosen, column])
                axes.plot(places, heights, style, color=colour, markersize=4)
    scatter.axline((0, 0), slope=1, color="grey", linewidth=0.8)
    scatter.set(title="Each value, sized by its visits", xlabel=truth, ylabel="your values")
    scatter.legend()
    for axes, (title, label, _, _) in zip(means, panels, strict=True):
        axes.set(title=title, xlabel=label, ylabel=f"yours; {truth} dashed")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure
