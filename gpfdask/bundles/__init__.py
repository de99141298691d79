"""The typed resources that pass between steps, and how they are loaded and saved."""
