"""Copy this app into a Django shop. docs/integration.md says how to set it up."""
