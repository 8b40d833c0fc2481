import sys
from urllib.parse import unquote, urlsplit

import django
from django.conf import settings
from django.core.management import call_command
from django.db import models, transaction

APPS = ["django.contrib.postgres", "__main__"]
url = urlsplit(sys.argv[1])
settings.configure(USE_TZ=True, INSTALLED_APPS=APPS, DATABASES={"default": {
    "ENGINE": "django.db.backends.postgresql", "HOST": url.hostname, "PORT": url.port,
    "NAME": url.path[1:], "USER": unquote(url.username), "PASSWORD": unquote(url.password or ""),
    "TIME_ZONE": "Asia/Tokyo"}})
django.setup()


class Customer(models.Model):
    tenant_id = models.IntegerField(default=7)
    name = models.TextField()

    class Meta:
        db_table = "customers"


class Order(models.Model):
    tenant_id = models.IntegerField(default=7)
    customer = models.ForeignKey(Customer, models.CASCADE, null=True)
    total = models.DecimalField(max_digits=12, decimal_places=2)
    placed_at = models.DateTimeField(default="2026-03-01 00:00Z")
    meta = models.JSONField(null=True)

    class Meta:
        db_table = "orders"


call_command("inspectdb", include_views=True, include_partitions=True)

spenders = Customer.objects.annotate(spent=models.Sum("order__total")).order_by("id")
print([(customer.name, customer.spent) for customer in spenders.iterator(chunk_size=5)])
print(list(Order.objects.filter(customer__name__icontains="NAME", placed_at__month=2,
                                meta__has_key="by").order_by("id").values("id", "customer__name")))
with transaction.atomic():
    customer, created = Customer.objects.select_for_update().get_or_create(name="new")
    orders = Order.objects.bulk_create([Order(customer=customer, total=n) for n in (1, 2)])
    print(customer.id, created, [order.id for order in orders])
print(Order.objects.filter(total__lt=100).update(total=models.F("total") + 1))
print(Customer.objects.filter(name="new").delete(), Order.objects.aggregate(models.Avg("total")))
