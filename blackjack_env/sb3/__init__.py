"""Stable-Baselines3: its `VecEnv`, a user's model as a policy, and a scoring callback."""
