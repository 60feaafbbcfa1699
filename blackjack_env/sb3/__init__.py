"""Support for Stable-Baselines3: a `VecEnv`, a model as a policy, and a scoring callback."""
