"""Trying forecasters on rolling origins, and blending the ones that do well."""
