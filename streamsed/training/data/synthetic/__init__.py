"""Sounds that a bank lacks, made from formulas. Every maker draws a new one each time."""
