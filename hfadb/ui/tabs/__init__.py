"""One module for each tab: `form` builds its controls, and `result` draws one of its jobs."""
