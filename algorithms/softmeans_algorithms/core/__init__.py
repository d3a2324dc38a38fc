"""What every method shares: the fused pass, the starts and the iteration loop."""
