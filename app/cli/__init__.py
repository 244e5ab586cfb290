"""Commands: parse, call one function of the API, print."""
