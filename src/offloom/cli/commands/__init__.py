"""One module for each command. It parses, calls and prints."""
