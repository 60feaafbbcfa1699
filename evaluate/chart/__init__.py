"""`python -m evaluate.chart`: strategy charts and learning curves."""

from evaluate.chart.command import main

__all__ = ["main"]
