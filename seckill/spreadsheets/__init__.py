"""CSV and XLSX files: sales come in, and sales and orders go out."""
