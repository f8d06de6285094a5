from django.db import migrations

# Apart from the change of the tables, so that these hold only the rows that they write.
PAID_AT = """
    UPDATE orders_order SET paid_at = received_at FROM orders_payment
    WHERE order_id = orders_order.id AND state = 'applied' AND orders_order.paid_at IS NULL"""
REFUNDED = "UPDATE orders_payment SET refunded_amount = amount WHERE state = 'refunded'"


class Migration(migrations.Migration):
    dependencies = [("orders", "0003_drops_and_support")]

    operations = [migrations.RunSQL([PAID_AT, REFUNDED], migrations.RunSQL.noop)]
