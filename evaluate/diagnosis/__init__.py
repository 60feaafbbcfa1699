"""Says why a learner is wrong, and gives the exact policy gradient."""

from evaluate.diagnosis.diagnosing import diagnose
from evaluate.diagnosis.gradient import policy_gradient
from evaluate.diagnosis.report import Report
from evaluate.diagnosis.watching import watch

__all__ = ["Report", "diagnose", "policy_gradient", "watch"]
