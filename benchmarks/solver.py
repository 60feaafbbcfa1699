"""The solver beside simulation, its only peer: `python -m benchmarks.solver`."""

from time import process_time

from agents.loading import load_policy
from benchmarks.timing import median_rates, simulation
from blackjack_env import Rules
from blackjack_env.rules import PRESETS
from blackjack_env.solver import solve

ROUNDS = 4_000_000  # for a 95% interval of about 0.001 either way


def measure(rules: Rules) -> None:
    started = process_time()
    best = solve(rules)
    solving = process_time() - started
    policy = load_policy("stick-on-17", rules)
    works = {
        "exact": lambda: len([best.assess(policy)]),
        "sampled": simulation(rules.name, policy, ROUNDS),
    }
    rates = median_rates(works, turns=3, seconds=0.2)
    scoring, sampling = 1 / rates["exact"], ROUNDS / rates["sampled"]
    print(f"{rules.name:14}{solving:7.2f} s{scoring * 1e3:10.1f} ms{sampling / scoring:14,.0f} x")


def main() -> None:
    solve(Rules(max_twists=1)).assess(load_policy("random"))  # loads the compiled code
    print(f"{'':14}{'solve':>9}{'score':>13}{'than sampling':>16}")
    for rules in map(Rules.preset, PRESETS):
        if rules.solvable:
            measure(rules)


if __name__ == "__main__":
    main()
