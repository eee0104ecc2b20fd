"""One module per subcommand: a docstring, `add_arguments(parser)` and `run(command, **options)`."""
