"""What any command that scores a policy needs: the policy, its game and its metrics."""
