"""Run folders. No other code knows what is in one."""
