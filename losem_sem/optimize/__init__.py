"""The batched solver, and the weights that make a batch. It knows nothing of twins."""
