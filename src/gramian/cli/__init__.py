"""The command line: parse, call the library, print."""

INTERRUPTED = 130  # the exit status after Ctrl-C
