"""What training prints: a progress bar, then a summary with the commands to try next."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress

from agents.runs.curve import Point
from agents.runs.run import Run
from evaluate.console.flags import plain_console


def announce(run: Run, first_step: int) -> None:
    config = run.config
    rival = f" against {config.rival}" if config.rival else ""
    resumed = f", going on from step {first_step:,}" if first_step else ""
    _say(
        f"Training {config.algorithm} as the {config.seat} in {config.rules}{rival} "
        f"for {config.steps:,} steps{resumed}. Ctrl+C saves and stops."
    )


@contextmanager
def progress_bar(steps: int, first_step: int) -> Iterator[Callable[[int, Point], None]]:
    """Gives a function to call with the step reached and the latest point of the curve."""
    with progress.Progress(
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        progress.TextColumn("{task.description}"),
        console=plain_console(stderr=True),
        refresh_per_second=4,
    ) as bar:
        task = bar.add_task("", total=steps, completed=first_step)
        yield lambda step, point: bar.update(task, completed=step, description=_headline(point))


def summarise(run: Run, point: Point) -> None:
    rows = _results(point) | {"Steps": f"{point['step']:,}", "Run folder": str(run.folder)}
    _say("", *(f"{name:<16}{value}" for name, value in rows.items()))
    folder = shlex.quote(str(run.folder))
    if point["step"] < run.config.steps:
        resume = f"python -m train.{run.config.algorithm} --resume {folder}"
        _say("", "Stopped early, and saved. To go on:", f"  {resume}")
        return
    seat_flag = "--dealer" if run.config.seat == "dealer" else "--watch"
    _say(
        "",
        "Try next:",
        f"  tensorboard --logdir {folder}",
        f"  python -m evaluate {folder} optimal",
        f"  python -m evaluate.chart {folder}",
        f"  python -m evaluate.play {seat_flag} {folder}",
    )


def _headline(point: Point) -> str:
    if "exact/exploitability" in point:
        return f"exploitability {point['exact/exploitability']:.6f}"
    if "exact/regret" in point:
        return f"regret {point['exact/regret']:.6f}"
    return f"mean {_with_interval(point)}"


def _results(point: Point) -> dict[str, str]:
    if "exact/exploitability" in point:
        return {"Exploitability": f"{point['exact/exploitability']: .6f} a round"}
    if "exact/regret" in point:
        return {
            "Exact return": f"{point['exact/expected_return']:+.6f} a round",
            "Best possible": f"{point['exact/optimal_return']:+.6f}",
            "Regret": f"{point['exact/regret']: .6f}",
            "Best decisions": f"{point['exact/best_share']: .2%}",
        }
    return {"Mean return": f"{_with_interval(point)} a round (simulated, with its 95% interval)"}


def _with_interval(point: Point) -> str:
    return f"{point['simulated/mean']:+.4f} ± {1.96 * point['simulated/standard_error']:.4f}"


def _say(*lines: str) -> None:
    plain_console().print("\n".join(lines), soft_wrap=True)
