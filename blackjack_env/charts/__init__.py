"""Strategy charts: a policy's move in every hand, beside the best move."""
