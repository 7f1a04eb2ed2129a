"""The stages that work on each character, token and pair of mails, in C. The install compiles them."""

try:
    from mailflock.kernel import native
except ImportError as error:
    raise ImportError(f"mailflock's kernel is not compiled: run `pip install .` again ({error})") from error

__all__ = ["native"]
