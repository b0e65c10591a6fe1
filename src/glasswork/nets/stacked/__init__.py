"""The PyTorch engine. Every tensor has a first axis of networks, so that several train as one stacked model."""
