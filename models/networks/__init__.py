"""What the neural networks share."""
