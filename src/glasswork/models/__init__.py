"""One door for models, and the catalogue of learners."""
