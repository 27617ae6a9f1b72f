"""The table of models, and their loaders."""
