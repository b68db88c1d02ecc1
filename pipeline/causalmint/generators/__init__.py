"""The kinds of dataset: arrays in, arrays out. `registry` lists them."""
