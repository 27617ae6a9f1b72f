"""DreamBooth: what the ASPL surrogate and the showdown share."""
