"""One file format a module, each opened as a `Table`."""
