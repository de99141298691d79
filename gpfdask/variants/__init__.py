"""The table of variants: its schema, its header, and the dataframe that users see of it."""
