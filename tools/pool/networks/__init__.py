"""The neural networks of the pool. Only this package imports PyTorch."""
