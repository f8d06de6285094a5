"""The Locust crowd, the benchmark and the fault runs."""
