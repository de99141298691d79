"""Ready pipelines, and the demo sample."""
