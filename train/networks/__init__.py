"""What PPO, A2C and DQN share. Each algorithm's own update is in its command's file."""
