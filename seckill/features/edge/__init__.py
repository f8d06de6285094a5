"""With the edge, nginx gathers a crowd's purchases, and refuses them from a borrowed flag."""
