"""The training tasks, with one family of networks in each file."""
