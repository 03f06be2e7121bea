"""A Qdrant server or cluster, through its REST API."""
