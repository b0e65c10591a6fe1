"""What every package shares: errors, metrics, goals, protocols, results and running work."""
