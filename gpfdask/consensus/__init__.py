"""Each sample's own sequence, with N where its reads cannot tell."""
