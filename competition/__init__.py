"""The spec, readers, slot calendar, labels, folds, metrics and simulator."""
