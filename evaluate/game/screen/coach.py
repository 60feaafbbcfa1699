"""The coach's words: hints before a move, remarks after it, and the count."""

from blackjack_env import Rules
from blackjack_env.text import words
from evaluate.game.play.agent import Agent
from evaluate.game.play.judge import ActionValues, Judge
from evaluate.game.play.round import PlayedMove, Situation, hi_lo_count

_TOO_FEW_CARDS = "too few cards are left to value a whole round"


class Coach:
    """With a `rival`, he also tells a person what the rival would have done."""

    def __init__(self, judge: Judge, rival: Agent | None) -> None:
        self.rules, self._judge, self._rival = judge.rules, judge, rival

    def hint(self, situation: Situation) -> str:
        values = self._judge.values(situation.position, situation.offered)
        best = self._named(situation, values.best)
        return f"Hint: {best}. Each choice's expected return is:{self._listed(situation, values)}"

    def betting_hint(self, unseen: tuple[int, ...] | None) -> str:
        returned = self._judge.round_return(unseen)
        if returned is None:
            return f"No hint: {_TOO_FEW_CARDS}."
        if unseen:
            advice = "most" if returned > 0 else "least"
            return f"Hint: these cards return {returned:+.2%} of the bet at best. Bet the {advice}."
        marked = caveat(self._judge.stand_in)
        return f"Hint: best play returns {returned:+.2%} of the bet, on average{marked}."

    def remark(self, move: PlayedMove, by_a_person: bool) -> str:
        situation, sentences, listed = move.situation, [], ""
        if move.is_decision:
            values = self._judge.values(situation.position, situation.offered)
            if move.is_bet and values.stand_in:
                sentences.append(f"{_TOO_FEW_CARDS}.")
            else:
                cost = values.cost(move.action)
                sentences.append(f"that gave away {cost:.3f}." if cost else "that was best.")
                listed = self._listed(situation, values)
        if self._rival and by_a_person and len(situation.offered) > 1:
            sentences.append(self._second_opinion(self._rival, situation))
        return f"Coach: {' '.join(sentences)}{listed}" if sentences else ""

    def _listed(self, situation: Situation, values: ActionValues) -> str:
        """The values, best first, on a line of their own."""
        ranked = sorted(values.by_action.items(), key=lambda pair: -pair[1])
        each = (f"{self._named(situation, action)} {value:+z.3f}" for action, value in ranked)
        return f"\n  {', '.join(each)}{caveat(values.stand_in)}"

    def _second_opinion(self, agent: Agent, situation: Situation) -> str:
        chances = agent.chances(situation)
        likeliest = int(chances.argmax())
        how_often = "" if chances[likeliest] > 0.995 else f" {chances[likeliest]:.0%} of the time"
        return f"{agent.name} would {self._named(situation, likeliest)}{how_often}."

    def _named(self, situation: Situation, action: int) -> str:
        return words.action(situation.question, action, self.rules)


def caveat(stand_in: str | None) -> str:
    """To follow values that are not exact for this table."""
    return f" ({stand_in} values)" if stand_in else ""


def count_sentence(rules: Rules, unseen: tuple[int, ...]) -> str:
    """The Hi-Lo count of a lasting shoe."""
    running, true = hi_lo_count(rules, unseen)
    cards = words.counted(sum(unseen), "card")
    return f"Count: running {running:+} with {cards} unseen, true {true:+}."
