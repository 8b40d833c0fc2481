import sys

import pandas
import sqlalchemy
from sqlalchemy.ext.automap import automap_base
from sqlalchemy.orm import Session
from sqlalchemy.schema import CreateTable

engine = sqlalchemy.create_engine(sys.argv[1])
inspector = sqlalchemy.inspect(engine)
print(inspector.get_schema_names(), inspector.get_enums(), sorted(inspector.get_sequence_names()))
print(inspector.has_table("orders"), inspector.has_table("api_keys"))
for view in sorted(inspector.get_view_names()):
    print(view, inspector.get_view_definition(view), inspector.get_columns(view))
metadata = sqlalchemy.MetaData()
metadata.reflect(engine)
for name, table in sorted(metadata.tables.items()):
    print(sorted(str(CreateTable(table).compile(engine)).replace(", \n", "\n").split("\n")))
    print(table.comment, inspector.get_indexes(name))

models = automap_base(metadata=metadata)
models.prepare()
with Session(engine) as session:
    customer = session.get(models.classes.customers, 1)
    print(customer.name, sorted(order.id for order in customer.orders_collection))
    customer.orders_collection.append(models.classes.orders(tenant_id=7, total=12))
    customer.name = "renamed"
    session.commit()
    print(session.get(models.classes.customers, 2), session.query(models.classes.orders).count())

frame = pandas.DataFrame({"tenant_id": 7, "id": [900, 901], "sku": "s", "name": "n", "price": 1.5})
print(frame.to_sql("products", engine, if_exists="append", index=False, method="multi"))
print(pandas.read_sql_table("products", engine).sort_values("id").to_csv(index=False))
print(pandas.read_sql("SELECT status, sum(total) FROM orders WHERE total > %(least)s"
                      " GROUP BY 1 ORDER BY 1", engine, params={"least": 10}).to_csv())
