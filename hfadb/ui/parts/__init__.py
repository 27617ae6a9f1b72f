"""The pieces that the tabs share."""
