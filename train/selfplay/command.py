"""Self-play as a training command, and the exact scores on its curve."""

from blackjack_env import InputError
from blackjack_env.matchup import Matchup
from blackjack_env.solver import equilibrium, expected_return, exploitability
from blackjack_env.solver.minimax.recall import why_no_equilibrium
from train.learner import Algorithm
from train.runner.command import command
from train.selfplay.learner import SelfPlayLearner, SelfPlaySettings


def make_learner(matchup: Matchup, settings: SelfPlaySettings, seed: int) -> SelfPlayLearner:
    if reason := why_no_equilibrium(matchup.rules):
        raise InputError(f"Self-play is scored against the equilibrium. {reason}")
    return SelfPlayLearner(matchup.rules, settings)


def _score(matchup: Matchup, learner: SelfPlayLearner) -> dict[str, float]:
    rules, player, dealer = matchup.rules, learner.player, learner.dealer
    of_player = exploitability(rules, player=player.average_policy())
    of_dealer = exploitability(rules, dealer=dealer.average_policy())
    return {
        "exact/exploitability": (of_player + of_dealer) / 2,
        "exact/player_exploitability": of_player,
        "exact/dealer_exploitability": of_dealer,
        "exact/current_exploitability": exploitability(
            rules, player.current_policy(), dealer.current_policy()
        ),
        "exact/expected_return": expected_return(
            rules, player.average_policy(), dealer=dealer.average_policy()
        ),
        "exact/optimal_return": equilibrium(rules).value,
    }


ALGORITHM = Algorithm(
    "selfplay",
    "Learn the player and the dealer of a twist game together, towards their equilibrium.",
    SelfPlaySettings,
    f"{__name__}:make_learner",
    score=_score,
)
main = command(ALGORITHM)
