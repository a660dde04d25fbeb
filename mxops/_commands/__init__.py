"""The commands of `python -m mxops`. Each module has `declare(parser)` and `main(args)`."""
