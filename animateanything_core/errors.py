"""The one exception that reaches users as a message."""


class InputError(ValueError):
    """Something the user can put right. The message names the cause and the remedy."""
