"""Steps a second of `python -m train.ppo` beside stock Stable-Baselines3 PPO, in one run.

Both train `twist` on one thread and are timed in CPU seconds, so that a busy machine skews neither.
Ours is a whole default run, its scoring and saving included.
"""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from resource import RUSAGE_SELF, getrusage
from tempfile import TemporaryDirectory
from time import perf_counter, process_time

import gymnasium
import torch
from stable_baselines3 import PPO

from agents.learned.sb3 import as_policy
from agents.runs.curve import Point, read_curve
from blackjack_env.solver import solve
from train import ppo

STOCK_ROLLOUT = 2048
STOCK_STEPS = 5 * STOCK_ROLLOUT


def time_stock() -> tuple[float, float]:
    """Its steps a second, and its regret after them."""
    torch.set_num_threads(1)
    model = PPO("MlpPolicy", gymnasium.make("blackjack_env/Twist-v0"), seed=0, device="cpu")
    model.learn(STOCK_ROLLOUT)  # to warm up
    started = process_time()
    model.learn(STOCK_STEPS)
    speed = STOCK_STEPS / (process_time() - started)
    return speed, solve("twist").assess(as_policy(model)).regret


def time_ours() -> tuple[float, float, list[Point]]:
    """The CPU seconds that the default run takes, the share spent in scoring, and its curve."""
    with TemporaryDirectory() as scratch, redirect_stdout(sys.stderr):
        ppo.main(["--steps", "1e5", "--out", str(Path(scratch, "warm-up"))])
        started, clock_started = process_time(), perf_counter()
        ppo.main(["--out", str(Path(scratch, "run"))])
        seconds, clock_seconds = process_time() - started, perf_counter() - clock_started
        curve = read_curve(Path(scratch, "run"))
    return seconds, sum(point["time/scoring_seconds"] for point in curve) / clock_seconds, curve


def main() -> None:
    seconds, scoring, curve = time_ours()
    peak_megabytes = getrusage(RUSAGE_SELF).ru_maxrss / (
        2**20 if sys.platform == "darwin" else 1024
    )
    stock_speed, stock_regret = time_stock()
    speed = curve[-1]["step"] / seconds
    print(f"stock PPO, one env   {stock_speed:12,.0f} steps/s   regret {stock_regret:.6f}")
    print(f"python -m train.ppo  {speed:12,.0f} steps/s   regret {curve[-1]['exact/regret']:.6f}")
    print(f"ratio                {speed / stock_speed:12,.0f}")
    print(f"The run took {seconds:.0f} s, {scoring:.1%} of it in scoring.")
    print(f"Peak memory was {peak_megabytes:,.0f} MB.")


if __name__ == "__main__":
    main()
