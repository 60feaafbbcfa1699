"""Our speed beside other blackjack environments, in one run: `python -m benchmarks.speed`."""

from collections.abc import Callable
from functools import partial
from itertools import product

from benchmarks import peers
from benchmarks.timing import Work, fastest, median_rates
from benchmarks.workloads import basic_strategy, simulation, single_env, twist_below_17, vector_env
from blackjack_env import Policy

BASELINE, ENVPOOL = "Blackjack-v1", "EnvPool"
SIMULATED_ROUNDS = 10_000_000

Settings = dict[str, Work]


def vector_settings(rules: str, policy: Policy) -> Settings:
    choices = product((4096, 16384, 65536), ("NextStep", "SameStep"))
    return {f"{n:,} tables, {mode}": vector_env(rules, policy, n, mode) for n, mode in choices}


def contenders() -> dict[str, Callable[[], Settings]]:
    basic = basic_strategy()

    def only(setting: str, make: Callable[..., Work], *arguments: object) -> Callable[[], Settings]:
        return lambda: {setting: make(*arguments)}

    def usual_vector(rules: str) -> Callable[[], Settings]:
        return only("4,096 tables, NextStep", vector_env, rules, twist_below_17, 4096)

    return {
        BASELINE: only("one table", single_env, "Blackjack-v1"),
        "RLCard": peers.rlcard_settings,
        "OpenSpiel": peers.open_spiel_settings,
        ENVPOOL: peers.envpool_settings,
        "Gymnasium's JAX env": peers.jax_settings,
        "single env, sutton-barto": only("one table", single_env, "blackjack_env/SuttonBarto-v0"),
        "vector env, sutton-barto": usual_vector("sutton-barto"),
        "vector env, twist": usual_vector("twist"),
        "best vector env, sutton-barto": partial(vector_settings, "sutton-barto", twist_below_17),
        "best vector env, vegas": partial(vector_settings, "vegas", basic),
        "simulate, vegas": only("rounds", simulation, "vegas", basic, SIMULATED_ROUNDS),
    }


def main() -> None:
    works, chosen = {}, {}
    for name, make in contenders().items():
        try:
            settings = make()
        except ModuleNotFoundError as error:
            print(f"{name} is left out: {error}. The peers extra installs it.")
            continue
        chosen[name] = fastest(settings)
        works[name] = settings[chosen[name]]
    rates = median_rates(works, turns=7, seconds=0.5)
    bases = [name for name in (BASELINE, ENVPOOL) if name in rates]
    print(f"{'':30}{'a CPU second':>12}", *(f"{'x ' + base:>15}" for base in bases), " setting")
    for name, rate in rates.items():
        ratios = (f"{rate / rates[base]:15,.1f}" for base in bases)
        print(f"{name:30}{rate:12,.0f}", *ratios, f" {chosen[name]}")


if __name__ == "__main__":
    main()
