"""An operator can export or erase what is stored of a buyer, and old sales lose their names."""
