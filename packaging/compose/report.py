"""A sandboxed job. Its SQL names no tenant, and it holds no password."""
import psycopg

with psycopg.connect() as connection:
    for name, orders in connection.execute(
            "SELECT t.name, count(*) FROM tenants t CROSS JOIN orders GROUP BY t.name"):
        print(f"{name}: {orders} orders")
