"""The sliding window of recent mails and their batches.

`Stream` holds all the logic. SQLite and Redis only store what it tells them to, behind `Window`.
"""
