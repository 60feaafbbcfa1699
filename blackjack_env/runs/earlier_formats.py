"""The settings that runs of formats 1 and 2 were trained with, but did not store."""

from typing import Any

from blackjack_env.rules import Rules


def whole_settings(algorithm: str, rules: Rules, stored: dict[str, Any]) -> dict[str, Any]:
    if algorithm == "tabular":
        return {"epsilon": 0.1, "step_size": 0.001} | stored
    if algorithm == "recurrent":
        return {"slope_coef": 0.0} | stored
    if algorithm not in ("ppo", "a2c", "dqn") or "loop" in stored:
        return stored
    # The format's number does not tell how a run began, as resuming raises it.
    first = "averaged_share" not in stored
    implied = {
        "loop": "fast",
        "gamma": 1.0,
        "credit": "round" if rules.penetration and (rules.bets or not first) else "episode",
        "activation": "relu",
        "lr_schedule": "linear" if first else "quadratic",
        "adam_beta1": 0.9,
        "adam_beta2": 0.999 if first else 0.99,
        "adam_eps": 1e-5 if first and algorithm != "dqn" else 1e-8,
        "averaged_share": 0.0,
    }
    if algorithm == "dqn":
        train_freq = stored.get("train_freq", 1)
        implied |= {
            "max_grad_norm": 10.0,
            "shuffle": first,
            "train_freq": train_freq,
            "learning_starts": 0,
            "target_update_interval": stored["num_envs"] * train_freq,
            "exploration_fraction": 0.5,
            "exploration_initial_eps": 1.0,
            "targets": "one-step" if first else "multi-step",
            "reward_scale": 0.25 / max(rules.bets or [1]),
        }
        return implied | stored
    implied |= {
        "max_grad_norm": 0.5,
        "normalize_advantage": False,
        "ent_coef_schedule": "linear" if first else "cubic",
        "objective": "rewards" if rules.bets else "mean",
        "edge_of": "sampling" if rules.bets else "greedy",
        "network": "mlp",
    }
    if algorithm == "a2c":
        return implied | {"use_rms_prop": False, "rms_prop_eps": 1e-5} | stored
    return implied | {"shuffle": False, "target_kl": None, "clip_range_vf": None} | stored
