"""Substitution of the components that the designer drew for their traced counterparts."""
