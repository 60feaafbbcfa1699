"""The Stable-Baselines3 learners behind PPO, A2C and DQN."""
