"""`advise` says which method to trust on a table, and which graph that method finds there.

Start at `advice`. It has `reading` give the series, and `study` run the methods on its twins
(`trials`) and on the series itself (`findings`). `recommending` then chooses one of them.
"""
