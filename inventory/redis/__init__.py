"""How Seckill reaches Redis: one server, a Sentinel group or a Cluster. It knows no sale."""
