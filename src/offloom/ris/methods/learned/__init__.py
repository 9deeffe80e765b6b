"""Trained policies at run time, and what they observe. Nothing here needs PyTorch."""
