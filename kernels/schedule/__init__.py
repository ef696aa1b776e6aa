"""The role of each loop of a nest: what is legal, what it costs, and the search for the cheapest."""
