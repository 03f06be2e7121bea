"""From a query to ranked hits. Reads only."""
