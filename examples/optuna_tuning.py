"""Optuna tunes two of PPO's settings by exact regret, and stops poor trials early."""

import optuna

from train.runner import Result, train


def main(trials: int = 20, steps: int = 1_000_000) -> optuna.Study:
    def objective(trial: optuna.Trial) -> float:
        def report(so_far: Result) -> None:
            trial.report(so_far.regret, so_far.steps)
            if trial.should_prune():
                raise optuna.TrialPruned

        return train(
            "ppo",
            "twist",
            steps=steps,
            learning_rate=trial.suggest_float("learning_rate", 1e-4, 0.1, log=True),
            ent_coef=trial.suggest_float("ent_coef", 0.01, 0.5, log=True),
            on_score=report,
        ).regret

    pruner = optuna.pruners.MedianPruner(n_warmup_steps=steps // 4)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0), pruner=pruner)
    study.optimize(objective, trials)
    return study


if __name__ == "__main__":
    best = main().best_trial
    # The best of many trials was partly lucky. To report its settings, train them on new seeds.
    print(f"regret {best.value:.6f} with {best.params}")
