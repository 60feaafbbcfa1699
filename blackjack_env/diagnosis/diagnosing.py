"""`diagnose`: runs each check that its arguments allow, and gives the verdict."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from blackjack_env.arrays import Floats
from blackjack_env.diagnosis import policy_check, step_check, value_check
from blackjack_env.diagnosis.evidence import Evidence, States, watched_grid
from blackjack_env.diagnosis.q_check import check_q
from blackjack_env.diagnosis.reading import read_critic, read_q
from blackjack_env.diagnosis.recording import matchup_of, recordings_in
from blackjack_env.diagnosis.report import BUGS, Check, Finding, Picture, Report, Verdict, failed
from blackjack_env.diagnosis.rollout_check import check_rollout, find_rollout
from blackjack_env.errors import InputError
from blackjack_env.layout import SPLIT
from blackjack_env.policies import PolicyWarning
from blackjack_env.policies.answers import are_probabilities
from blackjack_env.policies.networks import is_module
from blackjack_env.sb3.models import is_model
from blackjack_env.solver import Assessment
from blackjack_env.solver.assessment import check_discount
from blackjack_env.text.words import listed

_CHANGED_HANDS = (
    "The hands were changed behind watch, so what it saw is not used. For exploring starts, call "
    '`reset(options={"observation": ...})`.'
)
_NOT_FINITE = "The rollout holds numbers that are not finite."
_HIDDEN_HANDS = Finding(
    "hidden_hands",
    "After a split the env pays all the hands on the round's last step, but an observation shows "
    "only the hand in play. So a correct one-step learner misjudges splits, and on vegas stalls "
    "near a regret of 0.004. Learn from whole rounds' returns, or set `max_hands=1`.",
)


def diagnose(
    env: Any,
    q: Any = None,
    *,
    policy: Any = None,
    critic: Any = None,
    discount: float | None = None,
    rollout: Any = None,
    transitions: Any = None,
) -> Report:
    """Check a learner against the exact answers, and say whether it is sound, has a bug or neither.

    There are four checks: of the steps that it stored, of its targets, of its values and of its
    policy. Each runs if the arguments allow it. A bug is named only when the learner's own numbers
    prove it, and a learner is called sound only when they show that it is right.

    Args:
        env: The env that the learner trained on, wrapped in `watch`, or a list of such envs. With
            any other env, an id or a preset's name, only the checks that need no steps are made.
        q: The learner's Q: a dict, an array, a torch module or a function of an observation. Or a
            Stable-Baselines3 PPO, A2C or DQN, which holds all the arguments below.
        policy: The actor: a torch module or a function from any framework. Logits are sampled.
        critic: The actor's estimate of V, in the same forms as `q`.
        discount: The learner's γ. It may be left out if it is 1, or if it is at least 0.9 and a
            rollout or a Q-table shows it.
        rollout: `(values, returns)` of the last steps played: the critic's values at the time, and
            its targets. Each has a row for each step and a column for each sub-env, and may be
            transposed or flattened. `values` is None if there is no critic.
        transitions: What the learner stored: `(states, actions, rewards, next_states, dones)`, a
            Stable-Baselines3 replay buffer or the result of `collect_episodes`. `dones` are the
            flags that stop its bootstrapping.

    Returns:
        A `Report`. Its `verdict` is `"sound"`, `"bug"` or `"unproven"`.

    Example:
        >>> best = bj.solve("gambler")
        >>> bj.diagnose("gambler", policy="optimal", critic=best.state_values).verdict
        'sound'
    """
    if is_model(q):
        discount = q.gamma if discount is None else discount
        if hasattr(q, "q_net"):
            transitions = q.replay_buffer if transitions is None else transitions
        elif hasattr(q, "rollout_buffer"):
            buffer, policy, critic, q = q.rollout_buffer, q, q, None
            if rollout is None and buffer.full and recordings_in(env):
                rollout = buffer.values, buffer.returns
    diagnosis = _Diagnosis(env, transitions, discount)
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", PolicyWarning)  # an illegal move is played as in training
        if q is None:
            diagnosis.check_actor_critic(policy, critic, rollout)
        elif policy is None and critic is None and rollout is None:
            diagnosis.check_q_learner(q)
        else:
            raise InputError("Pass either q, or an actor's policy=, critic= and rollout=.")
    return diagnosis.report()


class _Diagnosis:
    """Runs the four checks on one learner, and collects their results into a `Report`.

    The order is steps, targets, values and policy, as a bug in one spoils those after it. So only
    the first check that fails names a bug.
    """

    def __init__(self, env: Any, transitions: Any, discount: float | None) -> None:
        self._states = states = States(matchup_of(env))
        if discount is not None:
            check_discount(discount, states.matchup.rules)
        self._discount, recordings = discount, recordings_in(env)
        grid, referee = watched_grid(env, recordings, states), step_check.Referee(states)
        stored = None if transitions is None else step_check.stored_grid(transitions, states)
        self._impossible = [] if stored is None else referee.impossible(stored.transitions())
        doubt = ""
        if transitions is not None and stored is None:
            doubt = (
                "The stored transitions were not checked, as their states are not this env's "
                f"observations, which are {states.interface}."
            )
        if referee.impossible(grid.transitions().only(~grid.only_resets.ravel())):
            grid, doubt = grid.rows(0, 0), _CHANGED_HANDS
        self._is_watched = bool(grid.states.size)
        if not self._is_watched and stored is not None and not self._impossible:
            grid = stored
        self._evidence = evidence = Evidence(states, grid, recordings)
        repeated_deals = sum(recording.repeated_deals for recording in recordings)
        steps = step_check.check_steps(evidence, stored, referee, repeated_deals)
        unsolved = f"{states.matchup} has no exact model, so this cannot be checked."
        self._checks = {
            "steps": replace(steps, evidence=f"{doubt} {steps.evidence}".strip()),
            "targets": Check("skipped", "Pass `q`, or `rollout=(values, returns)`."),
            "values": Check("skipped", "Pass `q`, or `policy=` and `critic=`."),
            "policy": Check("skipped", "Pass `q` or `policy=`."),
        }
        if not states.solution:
            self._checks["values"] = self._checks["policy"] = Check("skipped", unsolved)
        self._played: Assessment | None = None
        self._picture: Picture | None = None
        self._notes: list[Finding] = []
        self._misreading = ""

    def check_q_learner(self, source: Any) -> None:
        states, evidence = self._states, self._evidence
        reading = read_q(source, evidence)
        q, is_network = reading.values, is_module(source) or is_model(source)
        if callable(source) and are_probabilities(q[states.decides]).all():  # it is an actor
            return self.check_actor_critic(source, None, None)
        self._notes += filter(None, [reading.other_order])
        if reading.dropped_field:
            self._add("steps", failed(reading.dropped_field))
        targets, fit = check_q(q, reading.rows, evidence, self._discount, is_network)
        self._add("targets", targets)
        can_split = states.matchup.rules.max_hands > 1 and states.masks[:, SPLIT].any()
        if can_split and evidence.steps and not (fit and fit.settings.monte_carlo > 0.8):
            self._notes.append(_HIDDEN_HANDS)
        if not states.solution:
            from_data = policy_check.best_use(evidence.model, states)
            self._picture = Picture(states, q, from_data, evidence.counts)
            return None
        is_replayed = targets.outcome == "passed"
        discount = min(max(fit.settings.discount, 0), 1) if fit and is_replayed else self._discount
        self._played = states.assess(q) if np.isfinite(q).any() else None
        if not fit:
            self._compare_with_play(q)
        self._check_values(value_check.compare_q(q, evidence, _or_1(discount)), is_replayed)
        if self._played and fit:  # an inexact replay can show a fault, but cannot give a pass
            check = policy_check.check_replayed_policy(q, fit, evidence)
            if is_replayed or check.outcome != "passed":
                return self._add("policy", check)
        if self._played:
            self._add("policy", policy_check.check_policy(self._played, states))

    def check_actor_critic(self, policy: Any, critic: Any, given_rollout: Any) -> None:
        states, evidence, discount = self._states, self._evidence, self._discount
        values = None if critic is None else read_critic(critic, states)
        rollout = None
        if given_rollout is not None and not self._is_watched:
            self._add("targets", Check("unproven", step_check.NO_STEPS))
        elif given_rollout is not None and not (rollout := find_rollout(given_rollout, evidence)):
            self._add("targets", Check("unproven", _NOT_FINITE))
        if rollout:
            self._add("targets", check_rollout(rollout, states, values, discount))
            if values is None and rollout.is_located:
                values = rollout.state_values(len(states))
            # The critic's values are in the units of the returns, and have their discount.
            if (rule := rollout.recursion) and rule.scale > 0 and 0 <= rule.discount < 1.001:
                values = None if values is None else (values - rule.offset) / rule.scale
                discount = min(round(rule.discount, 4), 1) if discount is None else discount
        if policy is None or not states.solution:
            return
        self._played = played = states.solution.assess(policy, stochastic=True)
        self._compare_with_play(states.padded(played.chances))
        critic_has_learned = False
        if values is not None:
            comparison = value_check.compare_critic(values, played, evidence, _or_1(discount))
            if critic is None:  # then there are values only for the states in the rollout
                comparison = replace(comparison, visits=comparison.weights)
            self._check_values(comparison, is_replayed=False)
            critic_has_learned = comparison.correlation > 0.9
        check = policy_check.check_policy(played, states)
        if not self._misreading:
            steps = rollout.steps if rollout and rollout.is_located else None
            check = policy_check.check_actor(check, played, evidence, steps, critic_has_learned)
        self._add("policy", check)

    def report(self) -> Report:
        checks = self._checks
        verdict, summary = self._verdict()
        if verdict == "unproven" and self._misreading and checks["steps"].outcome == "passed":
            checks["steps"] = Check("unproven", self._misreading)
            summary = "The policy given does not seem to be the one that played."
        notes = [*self._notes, *(note for check in checks.values() for note in check.notes)]
        regret = self._played.regret if self._played else None
        return Report(verdict, checks, regret, self._impossible, summary, self._picture, notes)

    def _verdict(self) -> tuple[Verdict, str]:
        outcomes = {name: check.outcome for name, check in self._checks.items()}
        for name, check in self._checks.items():
            if check.bugs:
                causes = (f"{BUGS[bug.name].summary} (`{bug.name}`)" for bug in check.bugs)
                return "bug", f"The check of the {name} shows that {', and '.join(causes)}."
        if doubted := [name for name, outcome in outcomes.items() if outcome == "unproven"]:
            return "unproven", f"No bug is proved, but the check of the {doubted[0]} does not pass."
        if outcomes["policy"] == outcomes["values"] == "passed":
            passed = [f"the {name}" for name, outcome in outcomes.items() if outcome == "passed"]
            return "sound", f"It passes the checks of {listed(passed)}."
        summary = "No bug is proved, but too few checks could be made to call it sound."
        if outcomes["policy"] == outcomes["targets"] == "passed":
            # A biased gradient can still reach a good policy, so the policy alone proves little.
            summary += " For a policy gradient with no critic, test the loss with gradient_error."
        return "unproven", summary

    def _add(self, name: str, check: Check) -> None:
        """Record the result of a check. If a bug was already found, a failure counts as unproven.

        The later failure may be only an effect of the earlier bug.
        """
        if check.bugs and any(other.bugs for other in self._checks.values()):
            if self._checks[name].bugs:
                return
            check = Check("unproven", f"{check.evidence} That may be an effect of the bug above.")
        self._checks[name] = check

    def _check_values(self, comparison: value_check.Comparison, is_replayed: bool) -> None:
        self._picture = comparison.picture
        check = value_check.check_values(
            comparison,
            has_sound_targets=self._checks["targets"].outcome == "passed",
            is_replayed=is_replayed,
            may_be_misread=bool(self._misreading),
        )
        self._add("values", check)

    def _compare_with_play(self, scores: Floats) -> None:
        if self._played:
            self._misreading = step_check.misreading(scores, self._evidence)


def _or_1(discount: float | None) -> float:
    return 1 if discount is None else discount
