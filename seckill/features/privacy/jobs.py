"""Beat takes the names out of old sales, and deletes their entries that never won."""

from seckill.features.privacy.lost_entries import forget_lost_entries
from seckill.features.privacy.retention import anonymise_old_sales

CHORES = [anonymise_old_sales, forget_lost_entries]
