"""What a dataset is made of: a schema, and for each sample its regions and its metadata."""
