"""Proof that array code reads no later bar, by running it on arrays that record their reach."""
