"""Networks for Stable-Baselines3. A saved model names its network's class by this path."""
