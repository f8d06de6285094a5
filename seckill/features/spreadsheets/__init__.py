"""Imports sales from CSV and XLSX files, and exports sales and orders as CSV.

An import passes through these modules in order. `files` opens the file, with `workbook` for XLSX.
`header` names the columns, and `sheet` keeps the rows. `shopify` and `woocommerce` turn a shop's
rows into the template's. `listings` groups the rows into sales, with `cells` to read each value,
and `matching` finds the stored sales that they mean, as `campaigns` does their campaigns.
`importing` validates and saves them.
"""
