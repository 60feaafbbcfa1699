"""The coach's advice: hints before a move, remarks after it, and the count."""

from collections.abc import Callable

from blackjack_env.engine.table.stepping import Table
from blackjack_env.text import words
from evaluate.game.judge import ActionValues, Judge
from evaluate.game.machine import ActionValue, Advice, Sentence
from evaluate.game.round import Move, Situation
from evaluate.game.seats import Agent

_TOO_FEW_CARDS = "too few cards are left to value a whole round"


def hint(judge: Judge, situation: Situation) -> Advice:
    best = situation.name_of(judge.values(situation.state, situation.offered).best)
    return _with_values(f"Hint: {best}. Each choice's expected return is:", judge, situation)


def betting_hint(judge: Judge, unseen: tuple[int, ...] | None) -> Advice:
    edge = judge.round_return(unseen)
    if edge is None:
        return Advice(f"No hint: {_TOO_FEW_CARDS}.")
    if unseen:
        size = "most" if edge > 0 else "least"
        return Advice(f"Hint: these cards return {edge:+.2%} of the bet at best. Bet the {size}.")
    caveat = _caveat(judge.stand_in)
    return Advice(f"Hint: best play returns {edge:+.2%} of the bet, on average{caveat}.")


def remark(judge: Judge, move: Move, rival: Agent | None) -> Advice:
    """On a decision. A rival who remembers or samples is never asked out of his turn."""
    situation, action = move
    values = judge.values(situation.state, situation.offered)
    if situation.is_bet and values.stand_in:
        return Advice(f"Coach: {_TOO_FEW_CARDS}.")
    cost, opinion = values.cost(action), None
    text = f"Coach: that gave away {cost:.3f}." if cost else "Coach: that was best."
    if rival and rival.policy.repeatable:
        opinion = rival.ask(situation).probabilities[0].tolist()
        how_often = "" if max(opinion) > 0.995 else f" {max(opinion):.0%} of the time"
        text += f" {rival.name} would {situation.name_of(opinion.index(max(opinion)))}{how_often}."
    return _with_values(text, judge, situation, action, opinion)


def count(table: Table) -> list[Sentence]:
    """The Hi-Lo count, if the shoe lasts."""
    if not (table.count and table.unseen):
        return []
    (running, true), cards = table.count, words.counted(sum(table.unseen), "card")
    return [Sentence(f"Count: running {running:+} with {cards} unseen, true {true:+}.", "coach")]


def _with_values(
    text: str,
    judge: Judge,
    situation: Situation,
    played: int | None = None,
    opinion: list[float] | None = None,
) -> Advice:
    values = judge.values(situation.state, situation.offered)
    listed = ranked(values, situation.name_of, played, opinion)
    return Advice(text, str(situation), listed, _caveat(values.stand_in))


def ranked(
    values: ActionValues,
    name_of: Callable[[int], str],
    played: int | None,
    opinion: list[float] | None,
) -> tuple[ActionValue, ...]:
    return tuple(
        ActionValue(
            name_of(a), value, not values.cost(a), a == played, opinion[a] if opinion else None
        )
        for a, value in sorted(values.by_action.items(), key=lambda pair: -pair[1])
    )


def _caveat(stand_in: str | None) -> str:
    """To follow values that are not exact for this table."""
    return f" ({stand_in} values)" if stand_in else ""
