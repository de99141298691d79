"""Where bytes are kept: whole files, URLs, and files derived from a user's own."""
