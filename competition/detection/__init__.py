"""Work out what a folder of files holds, for `init`."""
