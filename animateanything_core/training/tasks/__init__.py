"""What each phase of training teaches, one family of networks to a file."""
