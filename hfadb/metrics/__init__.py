"""What can be measured on a protected photo and on generated pictures."""
