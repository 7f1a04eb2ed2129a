"""Invented mail with known batches, for training and benchmarks.

A model sees how much two mails share, never what they say. So the words and markup here are random,
and only their statistics follow real mail.
"""
