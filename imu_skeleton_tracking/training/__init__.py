"""Motion data, training examples for both methods, and the training loop."""
