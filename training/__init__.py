"""Data sets, architectures and the training loop."""
