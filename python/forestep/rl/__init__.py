"""Learners that know no domain. Import what you need from its own module."""
