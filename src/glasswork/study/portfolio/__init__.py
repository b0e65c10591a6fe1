"""The learners of the main job, the order in which they are tried, and their blend."""
