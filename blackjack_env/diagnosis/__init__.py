"""Checks a learner against the exact answers: `watch`, `diagnose` and `value_error`."""
