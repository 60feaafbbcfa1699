"""Strategy charts, learning curves and the error of value estimates."""

from evaluate.chart.curves import learning_curves
from evaluate.chart.strategy.api import strategy_chart
from evaluate.chart.values import value_error

__all__ = ["learning_curves", "strategy_chart", "value_error"]
