"""The weighted-likelihood adapter: implied moments, likelihoods and the batched solver."""
