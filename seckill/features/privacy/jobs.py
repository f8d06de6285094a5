"""Beat takes the names out of old sales."""

from seckill.features.privacy.retention import anonymise_lost_entries, anonymise_old_sales

CHORES = [anonymise_old_sales, anonymise_lost_entries]
