"""The strategy chart of a policy that is given by name: a run, a file, a model or `human`."""

from pathlib import Path

from blackjack_env import InputError
from blackjack_env.charts.strategy import StrategyChart
from blackjack_env.matchup import as_matchup, check_rival
from blackjack_env.output.saving import FilePath
from blackjack_env.output.text_tables import with_note
from blackjack_env.policies.protocols import errors_named, name_of
from evaluate.game.coach import solvable_version
from evaluate.game.record import played_rules, recorded_actions
from evaluate.scoring import MatchupRequest, Source, caveat


def chart_of(
    source: Source, request: MatchupRequest, scores: FilePath | None = None
) -> StrategyChart:
    """Return the chart of a policy, or of the person whose score file is `scores`."""
    if isinstance(source, str) and source.strip().lower() == "human":
        return _human_chart(request, Path(scores) if scores else None)
    run, name = request.run_of(source), name_of(source)
    matchup = request.matchup(run)
    check_rival(matchup)
    with errors_named(name):
        policy = request.policy(source, matchup)
        return StrategyChart.of(matchup, policy, with_note(name, caveat(source, run, matchup)))


def _human_chart(request: MatchupRequest, scores: Path | None) -> StrategyChart:
    asked = request.matchup(usual_rules=next(iter(played_rules(scores, drills=True)), None))
    if asked.rival:
        raise InputError("Your chart is of your play against the scripted dealer. Drop the seats.")
    if not (record := recorded_actions(asked.rules, scores)):
        raise InputError(f"You have played no hand of {asked.rules}, so there is no chart yet.")
    return StrategyChart.of_record(as_matchup(solvable_version(asked.rules)), record, "human")
