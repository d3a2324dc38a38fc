"""Lets `python -m service.cli` stand in for `softmeans`."""

from service.cli import main

main()
