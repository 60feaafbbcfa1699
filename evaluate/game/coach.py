"""What each choice is worth: hints before a move, and remarks after it."""

from functools import cached_property

from blackjack_env import Rules
from blackjack_env.policies import Observations
from blackjack_env.rules.layout import MAX_TRUE_COUNT, layout_of
from blackjack_env.solver import Solution, solve
from blackjack_env.solver.problem import TIE
from blackjack_env.solver.shoe.fresh import FreshShoeAdvice
from evaluate.game import words
from evaluate.game.players import Agent
from evaluate.game.round import Choice, Move


class Coach:
    """Values are in opening bets."""

    def __init__(self, rules: Rules, dealer: Agent | None, rival: Agent | None) -> None:
        self.rules, self._dealer, self._rival = rules, dealer, rival

    @cached_property
    def advice(self) -> FreshShoeAdvice | Solution:
        """Solved when it is first needed, as that can take two seconds."""
        if self._dealer:
            return solve(self.rules.replace(decks=None), dealer=self._dealer.policy)
        return FreshShoeAdvice(self.rules)

    @property
    def caveat(self) -> str:
        """To follow any values that are not exact for this table."""
        if self.rules.penetration:
            return " (fresh-shoe values)"
        return " (endless-shoe values)" if self._dealer and self.rules.decks else ""

    def best(self, choice: Choice) -> int:
        values = self._values(choice)
        return max(values, key=values.__getitem__)

    def cost(self, move: Move) -> float:
        """The expected value that the move gave away."""
        values = self._values(move.choice)
        cost = max(values.values()) - values[move.action]
        return cost if cost > TIE else 0.0

    def hint(self, choice: Choice) -> str:
        best = self._named(choice, self.best(choice))
        return f"Hint: {best}. Each choice's expected return is:{self._worth(choice)}"

    def betting_hint(self) -> str:
        returned = f"{self._solution.expected_return:+.2%} of the bet"
        if self.rules.penetration:
            return f"Hint: a fresh shoe returns {returned} at best, and a high count more."
        return f"Hint: best play returns {returned}, on average{self.caveat}."

    def remark(self, move: Move, by_a_person: bool) -> str:
        """What a decision's choices were worth, and what a person's rival would have done."""
        sentences = []
        if move.is_decision:
            cost = self.cost(move)
            sentences.append(f"that gave away {cost:.3f}." if cost else "that was best.")
        if self._rival and by_a_person and len(move.choice.offered) > 1:
            sentences.append(self._second_opinion(self._rival, move.choice))
        worth = self._worth(move.choice) if move.is_decision else ""
        return f"Coach: {' '.join(sentences)}{worth}" if sentences else ""

    def count(self, count: tuple[int, int], observation: Observations) -> str:
        """The Hi-Lo count of a lasting shoe."""
        layout, (running, unseen) = layout_of(self.rules), count
        text = f"Count: running {running:+} with {words.counted(unseen, 'card')} unseen"
        if "true_count" in layout.fields:
            text += f", true {layout.column(observation, 'true_count') - MAX_TRUE_COUNT:+}"
        return f"{text}."

    @property
    def _solution(self) -> Solution:
        return self.advice if isinstance(self.advice, Solution) else self.advice.solution

    def _values(self, choice: Choice) -> dict[int, float]:
        values = self.advice.action_values(choice.observation)
        return {action: float(values[action]) for action in choice.offered}

    def _worth(self, choice: Choice) -> str:
        """The values, best first, on a line of their own."""
        ranked = sorted(self._values(choice).items(), key=lambda pair: -pair[1])
        values = (f"{self._named(choice, action)} {value:+.3f}" for action, value in ranked)
        return f"\n  {', '.join(values)}{self.caveat}"

    def _second_opinion(self, agent: Agent, choice: Choice) -> str:
        chances = agent.chances(choice)
        likeliest = int(chances.argmax())
        how_often = "" if chances[likeliest] > 0.995 else f" {chances[likeliest]:.0%} of the time"
        return f"{agent.name} would {self._named(choice, likeliest)}{how_often}."

    def _named(self, choice: Choice, action: int) -> str:
        return words.action(choice.question, action, self.rules)
