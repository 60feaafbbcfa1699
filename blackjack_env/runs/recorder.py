"""`Recorder`: a run folder for a learner of your own, in any framework or none."""

import os
import warnings
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from blackjack_env.errors import InputError, whole_number
from blackjack_env.matchup import Matchup, MatchupLike, as_matchup
from blackjack_env.policies import NoExactValue, PolicyWarning
from blackjack_env.rules import Rules
from blackjack_env.runs.curve import Point
from blackjack_env.runs.result import RunResult, chart_png
from blackjack_env.runs.run import MAX_STEPS, TRAINERS
from blackjack_env.runs.scorer import Scorer
from blackjack_env.runs.settings import plain_settings, secrets_in
from blackjack_env.runs.snapshot import POLICY_FILE, Snapshot
from blackjack_env.runs.user_files import calling_code_digest, calling_input_digests
from blackjack_env.runs.writing import MAX_POINTS, RunLog, RunSpec, new_run

_SCORES = ("exact/", "simulated/", "shoe/")


class Recorder:
    """Record a learner of your own as a run, with exact learning curves and a TensorBoard log.

    Call `record` now and then as it learns. The run can then be ranked, charted and played
    against, just as the runs of the built-in trainers can.

    Args:
        name: A name for your method, such as `"sarsa"`.
        env: The env that the policy is written for, that env's id, or rules.
        seed: The seed that your learner uses. It is only stored: nothing is seeded for you.
        settings: Your hyperparameters, as a dict, a namespace, a dataclass or a pydantic model.
            They are stored as plain values, without any API key, token or password.
        group: Declares that all runs with this group are seeds of one method, to be averaged.
            Without it, runs are averaged only if they have the same name, settings, code and
            inputs, such as the command line.
        out: A new or empty folder for the run. By default a new one is made under `runs/`.

    Attributes:
        folder: The run folder.
        seed: The seed that was given.
        matchup: The rules, the seat and the rival, which an env accepts as its `rules`.

    Example:
        >>> with bj.Recorder("mine", "Blackjack-v1", seed=0, settings={"alpha": 0.1}) as run:
        ...     result = run.record(1000, lambda observation: observation[0] < 17)
        >>> round(result.regret, 4), run.folder.name
        (0.0327, 'mine-sutton-barto-0')
    """

    _policy: Any
    """The policy that was recorded last, kept for the chart."""
    _read_as: str | None

    def __init__(
        self,
        name: str,
        env: MatchupLike,
        *,
        seed: int = 0,
        settings: Any = None,
        group: str | None = None,
        out: str | os.PathLike[str] | None = None,
    ) -> None:
        matchup, settings = as_matchup(env), {} if settings is None else settings
        secrets = secrets_in(settings)
        spec = recorded_spec(name, matchup, seed, settings, calling_code_digest(secrets), group)
        inputs = calling_input_digests(spec.config.seed, out, secrets)
        self._open(spec.with_config(input_digests=inputs), matchup, out)

    @classmethod
    def for_sweep(cls, spec: RunSpec, out: Path) -> Self:
        """Return a recorder for one run of a hyperparameter sweep, as described by `spec`."""
        recorder = cls.__new__(cls)
        recorder._open(spec, spec.matchup, out)
        return recorder

    @property
    def rules(self) -> Rules:
        """The rules of the game that is being learned."""
        return self.matchup.rules

    @property
    def result(self) -> RunResult:
        """The run so far, as `record` last returned it."""
        if not self._log.curve:
            raise InputError("Nothing has been recorded. Call record(steps, policy) as it learns.")
        return RunResult(self.folder, self._log.curve.copy(), self._read_as)

    def record(
        self,
        steps: int,
        policy: Any,
        figures: Mapping[str, float] | None = None,
        *,
        stochastic: bool = False,
    ) -> RunResult:
        """Score the policy as it is now, save it, and add a point to the learning curve.

        Args:
            steps: The total number of decisions that the learner has made so far.
            policy: The policy, in any form, such as a Q-table or a network.
            figures: Numbers of your own to log at this point, by TensorBoard tag.
            stochastic: Sample from the softmax of the policy's logits, and do not play greedily.

        Returns:
            The run so far, with its `regret` and its `curve`.

        Example:
            >>> with bj.Recorder("mine", "Blackjack-v1") as run:
            ...     result = run.record(500, "stick-on-17", {"train/loss": 0.25})
            >>> result.steps, result.curve[-1]["train/loss"]
            (500, 0.25)
        """
        steps, own = self._next_step(steps), _checked_metrics(figures or {})
        policy = self.matchup.adapt(policy, stochastic)
        snapshot = self._snapshot(policy)
        self._log.add_point(
            steps,
            own,
            score=lambda: self._scorer.measure(snapshot or policy, final=True),
            save=lambda folder: (
                snapshot.save(folder / POLICY_FILE, step=steps) if snapshot else None
            ),
        )
        self._policy, self._read_as = snapshot or policy, policy.read_as
        if self._log.chart_is_due:
            self._add_chart()
        return self.result

    def close(self) -> None:
        """Mark the run as finished, and draw its chart. Leaving the `with` block does this.

        Example:
            >>> run = bj.Recorder("mine", "Blackjack-v1")
            >>> result = run.record(500, "stick-on-17")
            >>> run.close()
        """
        self._close(finished=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        self._close(finished=error is None)

    def _open(self, spec: RunSpec, matchup: Matchup, out: str | os.PathLike[str] | None) -> None:
        self.matchup, self.seed = matchup, spec.config.seed
        self._game = spec.matchup  # with a copy of the rival, which cannot change
        self._scorer = Scorer(self._game, steps=10**7)
        self._lock = ExitStack()
        run = self._lock.enter_context(new_run(spec.config, None if out is None else Path(out)))
        self.folder = run.folder
        self._log, self._is_open = RunLog(run, spec.rival), True
        self._policy = self._read_as = None

    def _close(self, finished: bool) -> None:
        was_open, self._is_open = self._is_open, False
        with self._lock:
            if was_open and finished:
                self._log.finish(self.result.steps)
                self._add_chart()

    def _add_chart(self) -> None:
        self._log.add_chart(chart_png(self._game, self._policy))

    def _next_step(self, steps: int) -> int:
        steps, curve = whole_number("steps", steps, 0, MAX_STEPS), self._log.curve
        if not self._is_open:
            raise InputError(f"The recorder of {self.folder} is closed. Open a new one.")
        if curve and steps < curve[-1]["step"]:
            raise InputError(
                f"steps is the total so far, so it cannot fall from {curve[-1]['step']:,} to "
                f"{steps:,}. Give each run a recorder of its own."
            )
        if len(curve) >= MAX_POINTS:
            raise InputError(f"A curve has at most {MAX_POINTS:,} points. Record less often.")
        return steps

    def _snapshot(self, policy: Any) -> Snapshot | None:
        try:
            return Snapshot.of(policy, self.matchup.interface)
        except NoExactValue as reason:
            if self._policy is None or isinstance(self._policy, Snapshot):
                message = f"{self.folder} gets curves, but cannot keep this policy. {reason}"
                warnings.warn(message, PolicyWarning, stacklevel=3)
            return None


def recorded_spec(
    name: str,
    matchup: Matchup,
    seed: int,
    settings: object,
    code_digest: str,
    group: str | None = None,
) -> RunSpec:
    """Check the arguments of a `Recorder`, and return the `RunSpec` that describes its run."""
    if not _is_a_name(name):
        raise InputError(f"A recorder's first argument is a name, such as 'sarsa', not {name!r}.")
    if name in TRAINERS:
        raise InputError(f"{name} is one of the trainers. Use another name, such as my-{name}.")
    if group is not None and not _is_a_name(group):
        raise InputError(f"group must be a name, such as 'sarsa-v2', not {group!r}.")
    if not isinstance(plain := plain_settings(settings), dict):
        raise InputError(
            f"settings must be a dict such as {{'alpha': 0.1}}, not a {type(settings).__name__}."
        )
    if plain.pop("seed", seed) != seed:
        raise InputError(f"settings has a seed, which differs from seed={seed}. Pass it as seed=.")
    config = {"algorithm": name, "recorded": True, "steps": MAX_STEPS, "settings": plain}
    return RunSpec.of(matchup, seed, code_digest=code_digest, group=group, **config)


def _is_a_name(name: object) -> bool:
    return isinstance(name, str) and bool(name.strip()) and name.isprintable()


def _checked_metrics(metrics: Mapping[str, Any]) -> Point:
    checked = {}
    for tag, metric in metrics.items():
        if not isinstance(tag, str) or tag == "step" or tag.startswith(_SCORES):
            raise InputError(f"{tag!r} cannot be a metric of yours. Use a tag such as train/loss.")
        try:
            checked[tag] = float(metric.item() if hasattr(metric, "item") else metric)
        except (TypeError, ValueError, RuntimeError):
            raise InputError(f"The metric {tag} must be one number, not {metric!r}.") from None
    return checked
