"""Generated statements, run through the proxy and on a private copy. See docs/testing.md."""
