"""Self-play's kernel: one seat plays rounds, and notes what each of its decisions led to."""

from blackjack_env.arrays import Floats, Integers
from blackjack_env.compiled.hashing import find_row
from blackjack_env.compiled.jit import Kernel, rules_in
from blackjack_env.envs import for_kernels


@Kernel
def play_rounds(
    decisions: int,
    tables: for_kernels.Opaque,
    compiled_rules: for_kernels.Opaque,
    rival: Floats,
    slots: Integers,
    behaviour: Floats,
    state_values: Floats,
    targets: Floats,
    counts: Integers,
    observation: Integers,
) -> tuple[float, int]:
    """Make this many decisions and finish the round. Returns the winnings and the rounds played.

    `behaviour` is the probability of action 1. By observation and action, `targets` gets the sum of
    what came next: the round's reward, or else the value of the next observation.
    """
    table, rules = tables[0], rules_in(compiled_rules)
    winnings, rounds = 0.0, 0
    while decisions > 0:
        for_kernels.start_round(table, rules, rival)
        row = find_row(slots, for_kernels.observe(table, rules, observation))
        while True:
            action = int(for_kernels.uniform(table) < behaviour[row])
            counts[row][action] += 1
            decisions -= 1
            if for_kernels.act(table, rules, rival, action):
                break
            following = find_row(slots, for_kernels.observe(table, rules, observation))
            targets[row][action] += state_values[following]
            row = following
        reward, _ = for_kernels.round_result(table, rules)
        targets[row][action] += reward
        winnings += reward
        rounds += 1
    return winnings, rounds
