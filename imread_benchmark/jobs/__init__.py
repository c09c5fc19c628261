"""What several commands share: their arguments, their samples, their stages, their answers."""
