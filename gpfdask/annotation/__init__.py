"""What variants mean: their consequences for genes, and what other files know of them."""
