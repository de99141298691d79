"""The nodes of a plan. Each checks its arguments as it is made, and reads nothing then."""
