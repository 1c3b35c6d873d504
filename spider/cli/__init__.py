"""The command line and the terminal. Messages go to stderr, data to stdout."""
