"""What operators do to sales, whether by the API, the admin, the import or a command.

The core sells a sale as it finds it, and needs nothing from here.
"""
