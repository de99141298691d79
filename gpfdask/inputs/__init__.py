"""The reference and the known sites, opened and checked once for all the steps of a run."""
