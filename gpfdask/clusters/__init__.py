"""Local and batch clusters, the renewal of their jobs, and their workers' memory."""
