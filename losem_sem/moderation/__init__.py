"""What a moderator brings: targets, kernels, splines and its main effect."""
