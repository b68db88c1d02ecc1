"""Is the graph true, how real do the data look, and how easily is the graph guessed?"""
