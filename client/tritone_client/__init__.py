"""The request schema and the client of a Tritone server. Nothing here needs torch."""
