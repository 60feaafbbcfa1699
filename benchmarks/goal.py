"""What playing to a goal costs, beside `twist`: `python -m benchmarks.goal`."""

import subprocess
import sys
from statistics import median
from time import process_time

import torch
from torch import nn

import blackjack_env as bj
from benchmarks.timing import median_rates, twist_below_17, vector_env

# A fresh process for each game, so that nothing is cached and the peak memory is the game's own.
SOLVE = """
import resource, time
import blackjack_env as bj
bj.solve(bj.Rules(max_twists=1)).assess("random")  # loads the compiled code
rules = bj.Rules.preset({!r}, **{!r})
started = time.process_time()
best = bj.solve(rules)
solving, kilobytes = time.process_time() - started, resource.getrusage(0).ru_maxrss
started = time.process_time()
best.assess("stick-on-17")
scoring = time.process_time() - started
print(f"{{rules!s:60}}{{len(best.masks):12,}}{{solving:8.2f}} s", end="")
print(f"{{kilobytes / 1e3:8,.0f}} MB{{scoring:8.3f}} s")
"""
LONG = {"chips": 500, "goal": 1000}
GAMES = [("twist", {}), ("gambler", {}), ("gambler-bets", {})]
GAMES += [("gambler", LONG), ("gambler-bets", LONG)]


def seconds_to_score_a_network(rules: str) -> float:
    """Return the median CPU time to score a torch network with two hidden layers of 64."""
    best, times = bj.solve(rules), []
    inputs, actions = best.observations.shape[1], best.masks.shape[1]
    hidden = nn.Linear(inputs, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh()
    network = nn.Sequential(*hidden, nn.Linear(64, actions))
    for _ in range(7):
        started = process_time()
        best.assess(network)
        times.append(process_time() - started)
    return median(times)


def main() -> None:
    print(f"{'':60}{'observations':>12}{'solve':>10}{'memory':>11}{'score':>10}", flush=True)
    for game in GAMES:
        subprocess.run([sys.executable, "-c", SOLVE.format(*game)], check=True)
    names = ("twist", "gambler", "gambler-bets")
    print("\nScoring a network, on one thread")
    torch.set_num_threads(1)
    for name in names:
        print(f"{name:14}{seconds_to_score_a_network(name):8.3f} s")
    print("\nThe vector env's decisions a CPU second, with 4,096 sub-envs")
    for mode in ("NextStep", "SameStep"):
        works = {name: vector_env(name, twist_below_17, 4096, mode) for name in names}
        rates = median_rates(works, turns=7, seconds=0.2)
        for name, rate in rates.items():
            print(f"{mode:10}{name:14}{rate:14,.0f}{rate / rates['twist']:8.2f} x twist")


if __name__ == "__main__":
    main()
