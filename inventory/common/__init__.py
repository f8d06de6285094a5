"""This package has the small tools that every layer needs. None of them knows about sales."""
