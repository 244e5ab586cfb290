"""The one gate through which every input file passes."""
