import sys

import psycopg
from psycopg.types import TypeInfo
from psycopg.types.composite import CompositeInfo
from psycopg.types.enum import EnumInfo
from psycopg.types.range import RangeInfo

with psycopg.connect(sys.argv[1], options="-c statement_timeout=20000") as connection:
    print(EnumInfo.fetch(connection, "order_status").labels)
    print(CompositeInfo.fetch(connection, "customers").field_names)
    print(RangeInfo.fetch(connection, "int4range").subtype_oid)
    print(TypeInfo.fetch(connection, "api_keys"))
    for key in range(1, 12):  # often enough to be prepared
        print(connection.execute("SELECT * FROM customers WHERE id = %s", [key]).fetchall())
    print(connection.execute("SELECT id, total, tags FROM orders WHERE id = ANY (%s) ORDER BY id",
                             [[1, 2, 3, 4]], binary=True).fetchall())

    with connection.pipeline(), connection.cursor() as cursor:
        cursor.executemany("INSERT INTO orders (tenant_id, total) VALUES (7, %s)", [[1], [2]])
    with connection.cursor().copy("COPY products FROM STDIN (FORMAT binary)") as copy:
        copy.set_types(["int4", "int4", "text", "text", "numeric"])
        copy.write_row([7, 900, "sku", "copied", 5])
    with connection.cursor().copy("COPY products TO STDOUT") as copy:
        print(sorted(copy.rows()))
    try:
        with connection.transaction():
            connection.execute("INSERT INTO products VALUES (7, 900, '', '', 1)")
    except psycopg.errors.UniqueViolation as error:
        print(error.diag.constraint_name)
    with connection.cursor("scrolling", scrollable=True) as cursor:
        cursor.execute("SELECT id, total FROM orders WHERE total > %s ORDER BY id", [0])
        cursor.scroll(3)
        print(cursor.fetchall(), cursor.description)
