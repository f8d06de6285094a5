"""The lesson of docs/textbook.md. Read the files in steps/. All the others only run them."""
