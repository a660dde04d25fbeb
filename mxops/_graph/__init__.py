"""Graphs of operators: their nodes, files, inference and execution."""
