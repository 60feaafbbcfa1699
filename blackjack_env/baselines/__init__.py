"""The built-in policies, such as `optimal`, `basic` and `stick-on-17`."""
