"""Operator families: validation, primitives and gradient rules, written once."""
