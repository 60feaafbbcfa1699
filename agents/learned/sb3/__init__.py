"""The Stable-Baselines3 models of our own trainers. For a user's models, see blackjack_env.sb3."""
