"""The bugs that can be named, each with what to look for in one's own code."""

from typing import NamedTuple


class Finding(NamedTuple):
    """A bug or a note."""

    name: str
    evidence: str
    regret_without: float | None = None
    """What the regret would have been without this bug, if that is known."""


class Bug(NamedTuple):
    summary: str
    look_for: str


BUGS = {
    "terminal_bootstrap": Bug(
        "the next state's value is added on an episode's last step too",
        "Look for `target = reward + gamma * q[next_state].max()`. Once the episode is over, the "
        "target is the reward alone: multiply the second term by `(1 - terminated)`.",
    ),
    "reset_step": Bug(
        "the step in which a vector env only resets is learned from",
        "Look for an update or a `buffer.add(...)` after every `envs.step(...)`. The step after an "
        "episode's end ignores its action and deals new cards: keep `resetting = terminated | "
        "truncated`, and skip those tables in the next step.",
    ),
    "reward_lag": Bug(
        "a step is stored with the reward of another step",
        "Look for a `reward` that is stored before `env.step(...)` sets it, or a list of rewards "
        "that is indexed one off. A state and its action go with the reward of that same step.",
    ),
    "aliased_observation": Bug(
        "the stored state is really the next state",
        "Look for `state[:] = next_state` or another reused array, and for `state = next_state` "
        "above the update. Store a copy, and move on only after the update.",
    ),
    "swapped_actions": Bug(
        "the actions or the fields are not in the env's order",
        "Look at the line that unpacks the observation, and at the one that calls `env.step(...)`. "
        "Action 0 is stick (stand) and 1 is twist (hit).",
    ),
    "dropped_field": Bug(
        "a field of the observation is left out of the state",
        "Look for the line that makes the state, such as `state = observation[:2]`, and keep the "
        "field.",
    ),
    "illegal_actions": Bug(
        "the next state's value is a max over illegal actions too",
        "Look for `q[next_state].max()`. An illegal action is never tried, so it keeps its "
        'first value: take the max only where the next step\'s `info["action_mask"]` is set.',
    ),
    "exploration": Bug(
        "some actions that matter are hardly ever tried",
        "Look for an `argmax` with no random moves beside it, or an epsilon that reaches 0 early. "
        "Keep epsilon at 0.1 or more for most of the run.",
    ),
    "step_size": Bug(
        "steps are so large that even often-visited values stay noisy",
        "Look for `alpha` in `q[state][action] += alpha * (target - q[state][action])`. Try 0.01, "
        "or 1/n for the n-th visit to that state and action.",
    ),
}
