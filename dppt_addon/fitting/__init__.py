"""From photos to maps: the objective, the first estimate, refinement and confidence."""
