"""What is asked of any fit: how good it is, how many clusters, and what they are like."""
