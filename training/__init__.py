"""Scripts that make the weights that hfadb ships."""
