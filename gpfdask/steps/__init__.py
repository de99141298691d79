"""The shapes that a step can have, and the fused passes that run them."""
