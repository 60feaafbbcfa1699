"""What a training command prints: what it is about to do, the result, and what to try next."""

from blackjack_env.output.text_tables import plain_console
from blackjack_env.runs.curve import Point
from blackjack_env.runs.run import Run
from blackjack_env.runs.scorer import Z_95
from evaluate.cli import command_line


def announce(run: Run, first_step: int) -> None:
    config = run.config
    rival = f" against {config.rival}" if config.rival else ""
    if first_step and config.rival_digest:
        rival += " (as recorded in the run)"
    resumed = f", going on from step {first_step:,}" if first_step else ""
    _say(
        f"Training {config.algorithm} as the {' and the '.join(config.seats)} in {config.rules}"
        f"{rival} for {config.steps:,} steps{resumed}. Ctrl+C saves and stops."
    )


def headline(point: Point) -> str:
    """Return the main metric of a point on the learning curve, as text for a progress bar."""
    for name in ("exploitability", "regret"):
        if f"exact/{name}" in point:
            return f"{name} {point[f'exact/{name}']:z.6f}"
    if "shoe/regret" in point:
        return f"regret {_shoe_regret(point)}"
    return f"mean {_mean(point)}"


def summarise(run: Run, point: Point) -> None:
    rows = _results(point, bool(run.config.rules.goal)) | {
        "Steps": f"{point['step']:,}",
        "Run folder": str(run.folder),
    }
    _say("", *(f"{name:<16}{value}" for name, value in rows.items()))
    if point["step"] < run.config.steps:
        resume = ["python", "-m", f"train.{run.config.algorithm}", "--resume", run.folder]
        _say("", "Stopped early, and saved. To go on:", f"  {command_line(*resume)}")
    else:
        _say("", "Try next:", *(f"  {command_line(*words)}" for words in _next_commands(run)))


def _next_commands(run: Run) -> list[list[object]]:
    folder, config = run.folder, run.config
    # TensorBoard's HParams tab finds no metrics if --logdir is the run's own folder.
    above = folder.parent if folder.name not in ("", "..") else folder / ".."
    peer = "equilibrium" if len(config.seats) > 1 else "optimal"
    curves = ["--curves"] if config.algorithm == "recurrent" else []
    seat_flag = "--dealer" if "dealer" in config.seats else "--watch"
    return [
        ["tensorboard", "--logdir", above],
        ["python", "-m", "evaluate", folder, peer],
        ["python", "-m", "evaluate.chart", folder, *curves],
        ["python", "-m", "evaluate.play", seat_flag, folder],
    ]


def _results(point: Point, to_a_goal: bool) -> dict[str, str]:
    if "exact/exploitability" in point:
        return {"Exploitability": f"{point['exact/exploitability']: z.6f} a round"}
    if "exact/regret" in point:
        unit = "(the probability of reaching the goal)" if to_a_goal else "a round"
        return {
            "Exact return": f"{point['exact/expected_return']:+.6f} {unit}",
            "Best possible": f"{point['exact/optimal_return']:+.6f}",
            "Regret": f"{point['exact/regret']: z.6f}",
            "Best decisions": f"{point['exact/best_share']: .2%}",
        }
    rows = {"Mean return": f"{_mean(point)} a round (simulated, with its 95% interval)"}
    if "shoe/regret" in point:
        parts = f"{point['shoe/bet_regret']:.4f} in bets, {point['shoe/play_regret']:.4f} in play"
        rows["Regret"] = f" {_shoe_regret(point)} a round: {parts}"
    return rows


def _mean(point: Point) -> str:
    return f"{point['simulated/mean']:+.4f} ± {Z_95 * point['simulated/standard_error']:.4f}"


def _shoe_regret(point: Point) -> str:
    return f"{point['shoe/regret']:.4f} ± {Z_95 * point['shoe/regret_standard_error']:.4f}"


def _say(*lines: str) -> None:
    plain_console().print("\n".join(lines), soft_wrap=True)
