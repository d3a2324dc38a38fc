"""Lets `python -m softmeans.cli` stand in for `softmeans`."""

from softmeans.cli import main

main()
