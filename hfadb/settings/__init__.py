"""What a job is asked to do: options, presets and fine-tuning recipes."""
