"""The one exception that is meant for a person."""


class CausalmintError(Exception):
    """Something that the user can put right. The message says what was found and what to do."""
