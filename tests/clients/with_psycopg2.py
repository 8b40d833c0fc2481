import io
import sys

import psycopg2
import psycopg2.extras

connection = psycopg2.connect(sys.argv[1])
print(psycopg2.extras.register_composite("countries", connection).attnames)
print(psycopg2.extras.HstoreAdapter.get_oids(connection))
with connection, connection.cursor() as cursor:
    cursor.execute("SELECT c.name, k FROM customers c JOIN countries k ON code = country_code"
                   " WHERE c.name <> %s ORDER BY id", ["back\\slash'"])
    print(cursor.fetchall(), cursor.description)
    print(psycopg2.extras.execute_values(
        cursor, "INSERT INTO orders (tenant_id, tags) VALUES %s RETURNING id, tags",
        [(7, ["a"]), (7, ["b", "c"])], fetch=True))
    cursor.copy_from(io.StringIO("7\t900\tsku\tcopied\t1\n"), "products")
    cursor.copy_expert("COPY (SELECT * FROM products ORDER BY id) TO STDOUT CSV", sys.stdout)
    cursor.execute("UPDATE orders SET total = total + 1")
    print(cursor.rowcount)
with connection, connection.cursor("batches") as cursor:
    cursor.itersize = 7
    cursor.execute("SELECT id, total FROM orders ORDER BY id")
    print(list(cursor))
connection.reset()
connection.set_session(isolation_level="SERIALIZABLE", readonly=True, autocommit=True)
with connection.cursor() as cursor:
    cursor.execute("SELECT count(*), current_setting('transaction_isolation') FROM order_items")
    print(cursor.fetchall())
