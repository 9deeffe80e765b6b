"""Training the learned methods: networks, settings and recipes. It needs PyTorch."""
