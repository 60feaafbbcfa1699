"""What every trainer shares: flags, the training loop and its logs."""
