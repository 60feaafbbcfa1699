"""The public import path of `storage.human_estimate`."""

from evaluate.game.storage.human_estimate import HumanEstimate, human_estimate, played_rules

__all__ = ["HumanEstimate", "human_estimate", "played_rules"]
