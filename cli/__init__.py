"""The `deskhand` command. Its modules use lazy imports, so that `--help` is fast."""
