"""The Python interface. Whatever only a fit in this process needs is imported when one runs."""
