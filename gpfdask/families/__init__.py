"""What a pedigree tells of its samples' variants: new mutations, phase and modes of inheritance."""
