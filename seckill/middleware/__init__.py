"""Django middleware. `rate_limit` is for the views of a shop that extends Seckill, too."""
