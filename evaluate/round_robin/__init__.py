"""The round robin of `python -m evaluate.round_robin`: every player against every dealer."""

from evaluate.round_robin.command import main
from evaluate.round_robin.results import RoundRobin
from evaluate.round_robin.tournament import round_robin

__all__ = ["RoundRobin", "main", "round_robin"]
