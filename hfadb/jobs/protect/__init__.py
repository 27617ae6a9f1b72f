"""Make protected copies of photos."""
