"""Speed, memory and quality beside other packages. See docs/benchmarks.md."""
