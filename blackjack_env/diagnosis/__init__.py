"""Tests a learner against the exact answers. Start at diagnosing.py, which runs the checks."""
