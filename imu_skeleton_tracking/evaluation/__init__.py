"""Error metrics against a reference, and the demo that prints and plots them."""
